# One image for the head and the workers. From the project's root:
#   docker build -f cluster/Dockerfile -t raysl:0.2.0 .
ARG PYTHON=3.11
FROM python:${PYTHON}-slim

# KubeRay's probes call wget. Under Ray's launcher the head sets up workers by ssh and rsync.
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY raysl /src/raysl
# boto3 is for the autoscaler on AWS. To match your laptop's versions, see docs/clusters.md.
ARG PINS=""
ARG RAY=2.61.0
# Add embed, which brings PyTorch, for safetensors models, images and GPUs.
ARG EXTRAS=delta,excel,onnx,postgres
RUN pip install --no-cache-dir "/src[${EXTRAS}]" "ray==${RAY}" boto3 $PINS && rm -rf /src

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
# The launcher mounts the cluster's token under the image's HOME.
ENV HOME=/home/ray
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled

CMD ["raysl", "--help"]
