numoracle_library(campaign PUBLIC numoracle::frontends numoracle::store)
