numoracle_library(config PUBLIC numoracle::compile numoracle::inputs numoracle::score)
