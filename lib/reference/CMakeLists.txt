numoracle_library(reference PUBLIC numoracle::numeric)
