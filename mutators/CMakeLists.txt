numoracle_library(mutators PUBLIC numoracle::compile numoracle::reference)
