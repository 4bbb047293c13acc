# A standing cluster for `raysl submit`. See docs/clusters.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: raysl
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token  # KubeRay makes a Secret with the cluster's name and gives it to every pod
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 120
  headGroupSpec:
    serviceType: ClusterIP  # reached by port-forward only
    enableIngress: false
    rayStartParams:
      num-cpus: "0"  # the head runs the driver and nothing else
      system-config: >-  # give up on a silent node in half a minute
        '{"grpc_client_keepalive_time_ms": 10000, "grpc_client_keepalive_timeout_ms": 20000,
        "health_check_period_ms": 1000, "health_check_timeout_ms": 3000}'
    template:
      spec:
        restartPolicy: Never
        containers:
          - name: ray-head
            image: raysl:0.2.0  # built from cluster/Dockerfile and pushed to your registry
            env:
              - {name: RAY_JOB_STOP_WAIT_TIME_S, value: "120"}
              - name: RAYSL_CACHE  # vectors that all nodes share; the driver passes it on
                valueFrom:
                  configMapKeyRef: {name: raysl-cache, key: uri, optional: true}
            envFrom:
              - secretRef: {name: raysl-storage, optional: true}
            resources:
              requests: {cpu: "2", memory: 8Gi}
              limits: {cpu: "2", memory: 8Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 1
      minReplicas: 0
      maxReplicas: 32
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ray-worker
              image: raysl:0.2.0
              envFrom:
                - secretRef: {name: raysl-storage, optional: true}
              resources:
                requests: {cpu: "8", memory: 16Gi}
                limits: {cpu: "8", memory: 16Gi}
    - groupName: gpus  # for --gpus
      replicas: 0
      minReplicas: 0
      maxReplicas: 0  # raise it to allow them
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ray-worker
              image: raysl:0.2.0  # built with the extra embed
              envFrom:
                - secretRef: {name: raysl-storage, optional: true}
              resources:
                requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
                limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
