#include "compile/unit.hpp"

namespace numoracle::compile {
namespace {

// Sources need not be UTF-8, and edits count their bytes, so each byte is stored as the character
// of that number.
std::string bytes_to_text(const std::string& bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte < 0x80) {
      text += static_cast<char>(byte);
    } else {
      text += static_cast<char>(0xC0 | (byte >> 6));
      text += static_cast<char>(0x80 | (byte & 0x3F));
    }
  }
  return text;
}

std::string text_to_bytes(const json::Value& value) {
  const std::string& text = value.string();
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto lead = static_cast<unsigned char>(text[at]);
    if (lead < 0x80) {
      bytes += text[at];
    } else if (lead <= 0xC3 && at + 1 < text.size()) {
      bytes += static_cast<char>((lead << 6) | (text[++at] & 0x3F));
    } else {
      value.fail("a stored source holds only characters up to U+00FF, one for each byte");
    }
  }
  return bytes;
}

const std::string& source_name(const Unit& unit, const json::Value& name) {
  if (!unit.sources.contains(name.string())) {
    name.fail("'" + name.string() + "' is not among the sources");
  }
  return name.string();
}

Unreached range_from_json(const Unit& unit, const json::Value& value) {
  const std::string& file = source_name(unit, value.at("file"));
  const auto begin = static_cast<std::size_t>(value.at("begin").integer());
  const auto end = static_cast<std::size_t>(value.at("end").integer());
  if (begin > end || end > unit.sources.at(file).size()) {
    value.fail("the range is not within '" + file + "'");
  }
  return {file, begin, end};
}

json::Value range_to_json(const std::string& file, std::size_t begin, std::size_t end) {
  return json::Object{{"file", file}, {"begin", begin}, {"end", end}};
}

}  // namespace

json::Value to_json(const Unit& unit) {
  json::Object sources;
  for (const auto& [name, bytes] : unit.sources) {
    sources.emplace_back(name, bytes_to_text(bytes));
  }
  json::Array unreached;
  for (const Unreached& range : unit.unreached) {
    unreached.push_back(range_to_json(range.file, range.begin, range.end));
    if (range.is_body) {
      unreached.back().set("body", true);
    }
  }
  json::Array inclusions;
  for (const Inclusion& inclusion : unit.inclusions) {
    inclusions.push_back(range_to_json(inclusion.file, inclusion.begin, inclusion.end));
    inclusions.back().set("included", inclusion.included);
  }
  json::Value value = json::Object{};
  value.set("main_file", unit.main_file);
  value.set("sources", std::move(sources));
  value.set("pre_included", unit.pre_included);
  value.set("unreached", std::move(unreached));
  value.set("inclusions", std::move(inclusions));
  value.set("prelude", unit.prelude);
  value.set("defines", unit.defines);
  value.set("flags", unit.flags);
  value.set("architecture", unit.architecture);
  value.set("kernels", unit.kernels);
  return value;
}

Unit unit_from_json(const json::Value& value) {
  Unit unit;
  for (const auto& [name, text] : value.at("sources").object()) {
    unit.sources[name] = text_to_bytes(text);
  }
  unit.main_file = source_name(unit, value.at("main_file"));
  for (const json::Value& name : value.at("pre_included").array()) {
    unit.pre_included.push_back(source_name(unit, name));
  }
  for (const json::Value& range : value.at("unreached").array()) {
    unit.unreached.push_back(range_from_json(unit, range));
    unit.unreached.back().is_body = range.find("body") != nullptr;
  }
  for (const json::Value& inclusion : value.at("inclusions").array()) {
    const Unreached range = range_from_json(unit, inclusion);
    unit.inclusions.push_back(
        {range.file, range.begin, range.end, source_name(unit, inclusion.at("included"))});
  }
  unit.prelude = value.at("prelude").string();
  unit.defines = value.at("defines").strings();
  unit.flags = value.at("flags").strings();
  unit.architecture = static_cast<int>(value.at("architecture").integer());
  unit.kernels = value.at("kernels").strings();
  return unit;
}

}  // namespace numoracle::compile
