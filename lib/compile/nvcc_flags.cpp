#include "compile/nvcc_flags.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "compile/flag_table.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::compile {
namespace {

// One word, taken apart.
struct Spelling {
  std::string name;
  std::optional<FlagRole> role;
  std::optional<std::string> value;  // It is absent unless the word itself holds it.

  bool wants_next_word() const { return role && takes_value(*role) && !value; }

  // A macro, a path and another tool's flags may all hold spaces.
  bool has_free_value() const { return role && *role <= FlagRole::assembler_flags; }

  bool forwards() const { return name.starts_with('X') || name.ends_with("-options"); }

  // A flag that lacks its value must not hide the next one, if that bears on the device's code.
  bool takes(const Spelling& next) const {
    const bool matters = next.role && *next.role < FlagRole::unrelated_with_value;
    return wants_next_word() && (role != FlagRole::unrelated_with_value || forwards() || !matters);
  }
};

Spelling spelling_of(const std::string& word) {
  for (const std::string_view attached : {"-D", "-U", "-I", "-isystem"}) {
    if (word.starts_with(attached) && word.size() > attached.size()) {
      const std::size_t value = attached.size() + (word[attached.size()] == '=' ? 1 : 0);
      return {std::string(attached.substr(1)), role_of(attached.substr(1)), word.substr(value)};
    }
  }
  const std::size_t dashes = std::min(word.find_first_not_of('-'), word.size());
  const std::size_t equals = word.find('=');
  Spelling spelling{.name = word.substr(dashes, equals - dashes)};
  spelling.role = dashes > 0 ? role_of(spelling.name) : std::nullopt;
  if (equals != std::string::npos) {
    spelling.value = word.substr(equals + 1);
  }
  return spelling;
}

// The words of one string. What follows a macro's value or a path is more of it, unless it is a
// flag. A list that was pasted from CMake has semicolons, and one from a web page no-break spaces.
std::vector<std::string> flags_in(std::string text) {
  for (const std::string_view gap : {";-", "\xC2\xA0-"}) {
    for (auto at = text.find(gap); at != std::string::npos; at = text.find(gap, at)) {
      text.replace(at, gap.size() - 1, " ");
    }
  }
  std::vector<std::string> words;
  Spelling last;
  for (const std::string& word : split_command(text)) {
    const Spelling spelling = spelling_of(word);
    const bool is_flag = spelling.role || (word.starts_with('-') && word.size() > 2 &&
                                           (has_host_form(word) || resembles_device_flag(word) ||
                                            (word.starts_with("--") && !last.forwards())));
    if (last.takes(spelling)) {
      words.push_back(word);
      last.value = word;
    } else if (last.has_free_value() && !is_flag) {
      words.back() += " " + word;
    } else {
      words.push_back(word);
      last = spelling;
    }
  }
  return words;
}

// nvcc reads "A=1,B" as two macros. Other compilers do not, so "N=2,3" and "T=pair<a,b>" stay one.
std::vector<std::string> macros_in(const std::string& list) {
  const std::vector<std::string> parts = split(list, ',');
  const auto is_macro = [](const std::string& part) {
    return !part.empty() &&
           (std::isalpha(static_cast<unsigned char>(part[0])) != 0 || part[0] == '_') &&
           !part.ends_with('\\') && std::ranges::count(part, '"') % 2 == 0 &&
           std::ranges::count(part, '(') == std::ranges::count(part, ')') &&
           std::ranges::count(part, '<') == std::ranges::count(part, '>');
  };
  return std::ranges::all_of(parts, is_macro) ? parts : std::vector{list};
}

// The same for paths, relative to `folder`, of which one may hold a comma itself.
std::vector<std::string> paths_in(const std::string& list, const std::string& folder) {
  return file_exists(path_beside(folder + "/", list)) ? std::vector{list} : split(list, ',');
}

// The names in a value such as "[sm_80,compute_80]".
std::vector<std::string> names_in(std::string list) {
  std::ranges::replace_if(
      list, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
  return split_command(list);
}

std::optional<ptx::Target> target_named(std::string_view name) {
  return ptx::parse_target(name.starts_with("lto_") ? name.substr(4) : name);
}

Gencode image_of(ptx::Target source, const std::string& code) {
  return {source, target_named(code).value(), !code.starts_with("compute_")};
}

}  // namespace

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char letter = command[at];
    if (quote == 0 && (letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) {
      words.emplace_back();
    }
    if (letter == '\\' && quote != '\'' && at + 1 < command.size()) {
      words.back() += command[++at];
    } else if (letter == quote) {
      quote = 0;
    } else if (quote == 0 && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else {
      words.back() += letter;
    }
  }
  return words;
}

std::vector<std::string> split_flags(const std::vector<std::string>& strings) {
  std::vector<std::string> words;
  Spelling last;
  for (const std::string& text : strings) {
    std::vector<std::string> parts = flags_in(text);
    if (last.wants_next_word() && last.has_free_value()) {
      parts = {text};
    } else if (parts.size() == 1) {
      parts = {std::string(trim(text))};  // No shell has read it, so its quotes stay.
    }
    for (std::string& part : parts) {
      const Spelling spelling = spelling_of(part);
      last = last.takes(spelling) ? Spelling{} : spelling;
      words.push_back(std::move(part));
    }
  }
  return words;
}

struct NvccFlags::Flag {
  std::string name;
  FlagRole role;
  std::string value;
};

void NvccFlags::read(std::span<const std::string> words, const std::string& folder, Author author) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    Spelling spelling = spelling_of(words[i]);
    if (i + 1 < words.size() && spelling.takes(spelling_of(words[i + 1]))) {
      spelling.value = words[++i];
    }
    if (spelling.role) {
      take({spelling.name, *spelling.role, spelling.value.value_or("")}, folder, author);
    } else if (author == Author::person) {
      take_unknown(words[i]);
    }
  }
}

void NvccFlags::take(const Flag& flag, const std::string& folder, Author author) {
  switch (flag.role) {
    case FlagRole::define:
    case FlagRole::undefine:
    case FlagRole::include_folder:
    case FlagRole::system_folder:
    case FlagRole::pre_include:
      return take_preprocessor_flag(flag, folder);
    case FlagRole::options_file:
      if (!std::exchange(in_options_file_, true)) {
        for (const std::string& file : paths_in(flag.value, folder)) {
          read(split_command(read_text(path_beside(folder + "/", file))), folder, author);
        }
        in_options_file_ = false;
      }
      return;
    case FlagRole::host_flags:
    case FlagRole::assembler_flags:
      return take_forwarded(flag, folder, author);
    case FlagRole::architecture:
    case FlagRole::code:
    case FlagRole::gencode:
      return take_target(flag, author);
    case FlagRole::device_switch:
      if (author == Author::person && !flag.value.empty() && flag.value != "true") {
        throw InputError("--{} takes no value; leave it out to turn it off", flag.name);
      }
      return device_flags.push_back("--" + flag.name);
    case FlagRole::device_boolean:
      if (flag.value != "true" && flag.value != "false") {
        throw InputError("--{} takes true or false, not '{}'", flag.name, flag.value);
      }
      return device_flags.push_back(fmt::format("--{}={}", flag.name, flag.value));
    case FlagRole::standard:
      return take_standard(flag.value, author);
    case FlagRole::device_debug:
      // The source can test for this flag. The code is still optimised, as it is when it ships.
      defines.emplace_back("__CUDACC_DEBUG__");
      return;
    case FlagRole::unrelated_with_value:
    case FlagRole::unrelated:
      return;
  }
}

void NvccFlags::take_standard(const std::string& value, Author author) {
  const std::string standard = value.starts_with("gnu++") ? "c" + value.substr(3) : value;
  const std::vector<std::string> known = split("c++03 c++11 c++14 c++17 c++20 c++23", ' ');
  if (author == Author::person && std::ranges::count(known, standard) == 0) {
    throw InputError("--std: unknown standard '{}'{}", value, suggestion(value, known));
  }
  device_flags.push_back("--std=" + standard);
}

void NvccFlags::take_preprocessor_flag(const Flag& flag, const std::string& folder) {
  const auto located = [&](const std::string& path) {
    return absolute_path(path.starts_with('/') ? path : folder + "/" + path);
  };
  if (flag.value.empty()) {
    return;
  }
  if (flag.role == FlagRole::include_folder || flag.role == FlagRole::system_folder) {
    // Every folder from -I is searched before any from -isystem, wherever the flags stand.
    const bool is_system = flag.role == FlagRole::system_folder;
    for (const std::string& path : paths_in(flag.value, folder)) {
      include_folders.insert(include_folders.end() - (is_system ? 0 : system_folders_),
                             located(path));
      system_folders_ += is_system ? 1 : 0;
    }
  } else if (flag.role == FlagRole::pre_include) {
    for (const std::string& header : paths_in(flag.value, folder)) {
      pre_included.push_back(file_exists(located(header)) ? located(header) : header);
    }
  } else if (flag.role == FlagRole::define) {
    std::ranges::move(macros_in(flag.value), std::back_inserter(defines));
  } else if (flag.role == FlagRole::undefine) {
    for (const std::string& name : macros_in(flag.value)) {
      device_flags.push_back("-U" + name);
    }
  }
}

// The host compiler preprocesses the device's code too, and the assembler may contract it.
void NvccFlags::take_forwarded(const Flag& flag, const std::string& folder, Author author) {
  std::string list = flag.value;
  std::ranges::replace(list, ',', ' ');
  const std::vector<std::string> words = split_command(list);
  for (std::size_t i = 0; i < words.size(); ++i) {
    const Spelling inner = spelling_of(words[i]);
    const std::string value = inner.value.value_or(i + 1 < words.size() ? words[i + 1] : "");
    if (flag.role == FlagRole::host_flags && inner.role) {
      take_preprocessor_flag({inner.name, *inner.role, value}, folder);
    } else if (flag.role == FlagRole::host_flags && changes_types(words[i])) {
      warnings.push_back(fmt::format(
          "'{}' changes the meaning of types, and the kernel is built without it", words[i]));
    } else if (flag.role == FlagRole::assembler_flags && inner.name == "fmad" && value == "false") {
      device_flags.emplace_back(assembler_keeps_roundings);
    } else if (flag.role == FlagRole::assembler_flags && author == Author::person &&
               resembles_device_flag("-" + inner.name) &&
               (inner.name != "fmad" || value != "true")) {
      throw InputError("the assembler has no flag '{}'; did you mean '--fmad=false'?", words[i]);
    }
  }
}

void NvccFlags::take_target(const Flag& flag, Author author) {
  if (flag.role == FlagRole::architecture &&
      (flag.value == "native" || flag.value == "all" || flag.value == "all-major")) {
    architecture_ = flag.value;
    return;
  }
  std::vector<std::string> names = names_in(flag.value);
  const auto source = std::ranges::find(names, "arch");
  if (flag.role == FlagRole::gencode && source != names.end()) {
    std::rotate(names.begin(), source, names.end());
    std::erase_if(names, [](const std::string& name) { return name == "arch" || name == "code"; });
  }
  const auto is_target = [](const std::string& name) { return target_named(name).has_value(); };
  if (names.empty() || !std::ranges::all_of(names, is_target)) {
    if (author == Author::person) {
      throw InputError("-{} needs {}, not '{}'", flag.name,
                       flag.role == FlagRole::gencode
                           ? "a value such as arch=compute_90a,code=sm_90a"
                           : "a target such as sm_80 or sm_90a",
                       flag.value);
    }
  } else if (flag.role == FlagRole::architecture) {
    architecture_ = names.front();
  } else if (flag.role == FlagRole::code) {
    codes_.insert(codes_.end(), names.begin(), names.end());
  } else {
    for (std::size_t i = names.size() > 1 ? 1 : 0; i < names.size(); ++i) {
      gencodes_.push_back(image_of(*target_named(names.front()), names[i]));
    }
  }
}

void NvccFlags::take_unknown(const std::string& word) {
  if (!has_host_form(word) || (resembles_device_flag(word) && !is_harmless_host_flag(word))) {
    throw InputError("unknown compiler flag '{}'{}", word, suggest_flag(spelling_of(word).name));
  }
  if (!is_harmless_host_flag(word)) {
    warnings.push_back(fmt::format(
        "'{}' is taken as a flag for the host compiler, and has no effect on the kernel", word));
  }
}

std::vector<Gencode> NvccFlags::gencodes() const {
  std::vector<Gencode> all = gencodes_;
  const std::optional<ptx::Target> source = target_named(architecture_);
  for (const std::string& code : codes_) {
    all.push_back(image_of(source.value_or(*target_named(code)), code));
  }
  if (source && codes_.empty()) {
    // -arch=sm_90a is short for its machine code, its PTX, and PTX without the suffix.
    all.push_back(image_of(*source, architecture_));
    if (all.back().is_machine_code) {
      const ptx::Target plain{source->architecture};
      all.insert(all.end(), {{*source, *source}, {plain, plain}});
    }
  } else if (architecture_ == "all-major") {
    constexpr int majors[] = {75, 80, 90, 100, 110, 120};
    for (const int major : majors) {
      all.push_back({{major}, {major}, true});
    }
  } else if (!source && !architecture_.empty()) {
    all.clear();  // With `native` and `all`, every device has an image of its own.
  }
  return all;
}

}  // namespace numoracle::compile
