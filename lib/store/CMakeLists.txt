find_package(SQLite3 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

numoracle_library(store PUBLIC numoracle::score PRIVATE SQLite::SQLite3 nlohmann_json::nlohmann_json)
