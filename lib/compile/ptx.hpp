// Takes one build out of the PTX of a batch, and fingerprints it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace numoracle::compile {

// A module, cut into its functions and variables.
class PtxModule {
 public:
  explicit PtxModule(std::string_view text);  // The text must outlive the module.

  // The kernel whose address initialises the variable with `part` in its name; empty if none does.
  std::string entry_in(std::string_view part) const;

  // A module of the entries and of all that they use.
  std::string extract(const std::vector<std::string>& entries) const;

  // A hash of the same, in which names count only by where they first appear, and lines not at all.
  std::string fingerprint(const std::vector<std::string>& entries) const;

 private:
  struct Item {
    enum class Kind { setting, debug, prototype, definition, external_function };

    Kind kind = Kind::definition;
    bool is_entry = false;
    std::string_view name;
    std::string_view text;
    std::vector<std::string_view> tokens;  // Without comments and line information.
  };

  void add(Item item);
  std::vector<const Item*> reached_from(const std::vector<std::string>& entries) const;

  std::vector<Item> items_;
  std::unordered_map<std::string_view, std::size_t> definitions_;  // Indices into items_.
};

}  // namespace numoracle::compile
