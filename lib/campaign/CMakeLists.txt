numoracle_library(campaign
  PUBLIC numoracle::check numoracle::store numoracle::worker
  PRIVATE numoracle::cuda numoracle::emulator numoracle::frontends)
