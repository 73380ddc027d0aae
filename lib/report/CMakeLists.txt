numoracle_library(report PUBLIC numoracle::campaign)
