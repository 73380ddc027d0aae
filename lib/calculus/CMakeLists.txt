numoracle_library(calculus PUBLIC numoracle::numeric)
