find_package(SQLite3 REQUIRED)

numoracle_library(campaign
  PUBLIC numoracle::oracle numoracle::baseline numoracle::inputs numoracle::compile
         numoracle::cuda numoracle::emulator
  PRIVATE SQLite::SQLite3)
