# One image for the head and the workers. From the project's root:
#   docker build -f cluster/Dockerfile -t raysl:0.1.0 .
FROM python:3.11-slim

# KubeRay's probes call wget, and Ray's cluster launcher copies files with rsync.
RUN apt-get update \
    && apt-get install -y --no-install-recommends procps rsync wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml README.md /src/
COPY raysl /src/raysl
# boto3 is for the autoscaler on AWS. To match your laptop's versions, see docs/clusters.md.
ARG PINS=""
RUN pip install --no-cache-dir "/src[excel,postgres]" boto3 $PINS && rm -rf /src

RUN useradd --create-home --uid 1000 ray
USER 1000
WORKDIR /home/ray
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled

CMD ["raysl", "--help"]
