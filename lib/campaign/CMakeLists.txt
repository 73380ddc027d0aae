numoracle_library(campaign
  PUBLIC numoracle::store numoracle::worker
  PRIVATE numoracle::cuda numoracle::emulator numoracle::frontends)
