# All that scripts/build, scripts/test and a campaign need, without root:
#   conda env create -f environment.yml && conda activate numoracle
name: numoracle
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The build.
  - gxx_linux-64 =13
  - cmake >=3.22
  - ninja
  - cli11
  - fmt =10
  - nlohmann_json
  - libsqlite
  - xxhash
  - zlib
  # Reading and compiling kernels.
  - clangdev >=19
  - cuda-version >=12.8
  - cuda-nvrtc
  - cuda-cudart-dev
  - cuda-crt
  - cuda-cccl
  # The tests.
  - catch2
  - git
  - mpfr
  - python >=3.10
