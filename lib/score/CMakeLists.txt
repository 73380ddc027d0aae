numoracle_library(score PUBLIC numoracle::baseline numoracle::edit numoracle::oracle)
