numoracle_library(worker PUBLIC numoracle::config numoracle::device numoracle::store)
