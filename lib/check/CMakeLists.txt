numoracle_library(check PUBLIC numoracle::oracle numoracle::baseline)
