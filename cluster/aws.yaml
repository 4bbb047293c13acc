# Ray's cluster launcher on AWS: an on-demand head and spot workers. See docs/clusters.md.
cluster_name: raysl
auth_mode: token  # `ray up` copies your token to the nodes, and makes one if you have none
max_workers: 32
upscaling_speed: 2.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false
  # No rule is added to the launcher's security group, which opens only SSH to the outside.

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # the head runs the driver and nothing else
    node_config:
      InstanceType: m6i.xlarge
      # Yours: may use the bucket, manage EC2 instances and pass the workers' role.
      IamInstanceProfile: {Name: raysl-head}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, Encrypted: true}
  spot:
    min_workers: 0
    max_workers: 32
    resources: {}
    node_config:
      InstanceType: c6i.2xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: raysl-worker}  # yours: reads the pool, writes to the bucket
      BlockDeviceMappings: *disk
  gpu:  # for --gpus, with an image that has the extra embed
    min_workers: 0
    max_workers: 0  # raise it to allow them
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: raysl-worker}
      BlockDeviceMappings: *disk

docker:
  image: raysl:0.2.0  # built from cluster/Dockerfile and pushed to your registry
  container_name: ray
  run_options:
    - --ulimit nofile=65536:65536
    - --env RAYSL_CACHE=  # yours, for vectors that all nodes share: s3://BUCKET/raysl-cache

cluster_synced_files: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-  # the system config gives up on a silent node in half a minute
    RAY_JOB_STOP_WAIT_TIME_S=120 ray start --head --port=6379
    --object-manager-port=8076 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml --system-config
    '{"grpc_client_keepalive_time_ms": 10000, "grpc_client_keepalive_timeout_ms": 20000,
    "health_check_period_ms": 1000, "health_check_timeout_ms": 3000}'
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
