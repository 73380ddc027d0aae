numoracle_library(evaluate HOT PUBLIC numoracle::reference numoracle::tensor)
