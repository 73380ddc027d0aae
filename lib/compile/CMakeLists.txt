numoracle_library(compile PUBLIC numoracle::edit numoracle::numeric)
