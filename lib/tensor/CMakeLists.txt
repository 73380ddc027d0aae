numoracle_library(tensor PUBLIC numoracle::numeric)
