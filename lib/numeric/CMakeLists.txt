numoracle_library(numeric HOT PUBLIC numoracle::support)
