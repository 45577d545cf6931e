# From the repository's root:
#   docker build -f deploy/Dockerfile -t douse:0.1.0 .
#   docker build -f deploy/Dockerfile -t douse:0.1.0-cuda --build-arg TORCH=cu130 .
FROM python:3.11-slim AS base

FROM base AS build
# A build on PyTorch's index, or empty for PyPI's. CUDA builds bring their own libraries, so the base is the same.
ARG TORCH=cpu
# "transformers" adds what DOUSE_MODEL=hf:REPO needs.
ARG EXTRAS=""
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 VIRTUAL_ENV=/opt/douse
# On arm64, faust-streaming and pycld2 have no wheels.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
RUN pip install --no-cache-dir uv && uv venv $VIRTUAL_ENV
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
RUN uv pip install -r pyproject.toml -c constraints.txt ${TORCH:+--torch-backend $TORCH} ${EXTRAS:+--extra $EXTRAS}
COPY library library
COPY schemas schemas
COPY models models
COPY workers workers
RUN uv pip install --no-deps .

FROM base
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp douse
COPY --from=build /opt/douse /opt/douse
ENV PATH=/opt/douse/bin:$PATH
# Where GKE mounts the GPU's driver.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["douse"]
CMD ["worker"]
