find_package(SQLite3 REQUIRED)

numoracle_library(store PUBLIC numoracle::score PRIVATE SQLite::SQLite3)
