#include "mutators/draft.hpp"

#include <algorithm>
#include <set>

#include "mutators/analyse.hpp"
#include "reference/reference.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::mutators {
namespace {

using compile::Parameter;

constexpr int block_size = 256;

bool has_any(const std::string& name, std::initializer_list<std::string_view> parts) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(parts, [&](auto part) { return lower.find(part) != lower.npos; });
}

bool is_any(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, lower_case(name)) != names.end();
}

bool is_integer(const Parameter& parameter) {
  return parameter.kind == Parameter::Kind::signed_integer ||
         parameter.kind == Parameter::Kind::unsigned_integer;
}

// Whether a reference may use the name for an input and still call the function of that name.
bool is_free_in_references(const std::string& name) {
  const auto binds = [](const std::string& text) {
    try {
      reference::Reference::parse(text, "draft").bind({});
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  return binds(fmt::format("input {0}: f32[1]\noutput out__: f32[1] = {0}\n", name)) &&
         !binds(fmt::format("input in__: f32[1]\noutput out__: f32[1] = {}(in__)\n", name));
}

std::string in_quotes(const std::string& text) {
  return json::Value(text).dump();
}

std::string list_of(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  std::ranges::transform(texts, std::back_inserter(items), in_quotes);
  return '[' + join(items, ", ") + ']';
}

const KernelDeclaration& choose(const std::vector<KernelDeclaration>& kernels,
                                const DraftRequest& request) {
  const std::string name(trim(request.kernel.substr(0, request.kernel.find('<'))));
  std::vector<std::string> names;
  for (const KernelDeclaration& kernel : kernels) {
    if (name.empty() || kernel.name == name || kernel.name.ends_with("::" + name)) {
      return kernel;
    }
    names.push_back(kernel.name);
  }
  throw InputError("{}: there is no kernel '{}'{}", request.source, name, suggestion(name, names));
}

class Drafter {
 public:
  explicit Drafter(const DraftRequest& request)
      : request_(request),
        analysis_{.subject = "draft",
                  .source = request.source,
                  .include_folders = request.include_folders,
                  .defines = request.defines} {}

  Draft run() {
    const std::vector<KernelDeclaration> kernels = find_kernels();
    const KernelDeclaration& kernel = choose(kernels, request_);
    for (const KernelDeclaration& other : kernels) {
      if (other.name != kernel.name) {
        draft_.other_kernels.push_back(other.name);
      }
    }
    name_ = kernel.name.substr(kernel.name.rfind(':') + 1);
    draft_.reference_name = name_ + ".ref";
    guess_template_arguments(kernel);
    try {
      read_signatures();
    } catch (const InputError& error) {
      if (template_arguments_.empty()) {
        throw;
      }
      throw InputError(
          "{}\nThe template arguments were a guess; give them, as in --kernel '{}<float, ...>'",
          error.what(), kernel.name);
    }
    guess_dimensions(kernel);
    std::vector<std::string> arguments;
    arguments.reserve(signatures_[0].size());
    for (std::size_t i = 0; i < signatures_[0].size(); ++i) {
      arguments.push_back(argument(signatures_[0][i], signatures_.back()[i]));
    }
    write_reference();
    write_config(arguments, kernel);
    return draft_;
  }

 private:
  // nvcc's default is C++17.
  std::vector<KernelDeclaration> find_kernels() {
    try {
      return list_kernels(analysis_);
    } catch (const InputError&) {
      analysis_.flags = {"-std=c++20"};
      return list_kernels(analysis_);
    }
  }

  void guess_template_arguments(const KernelDeclaration& kernel) {
    draft_.kernel = kernel.name;
    if (const std::size_t open = request_.kernel.find('<'); open != std::string::npos) {
      draft_.kernel += request_.kernel.substr(open);
      return;
    }
    for (const TemplateParameter& parameter : kernel.template_parameters) {
      if (parameter.has_default) {
        break;
      }
      if (parameter.type.find_first_of("(*&") != std::string::npos) {
        throw InputError(
            "{}: cannot guess the template argument {} of {}; give them all, as in "
            "--kernel '{}<float, ...>'",
            request_.source, parameter.name, kernel.name, kernel.name);
      }
      const bool counts_threads = has_any(parameter.name, {"block", "thread"});
      const std::string guess = parameter.type.empty()             ? "T"
                                : parameter.type.ends_with("bool") ? "false"
                                : counts_threads                   ? std::to_string(block_size)
                                                                   : "1";
      template_arguments_.push_back(guess);
      if (guess != "T") {
        draft_.config_steps.push_back(
            fmt::format("\"kernel\": check {} for the template's {}", guess, parameter.name));
      }
    }
    if (!kernel.template_parameters.empty()) {
      draft_.kernel += '<' + join(template_arguments_, ", ") + '>';
    }
  }

  std::string instantiation(const std::string& type) const {
    std::vector<std::string> arguments = template_arguments_;
    std::ranges::replace(arguments, std::string("T"), type);
    return draft_.kernel.substr(0, draft_.kernel.find('<')) + '<' + join(arguments, ", ") + '>';
  }

  // Two instantiations tell which parameters follow T. Some templates take only float.
  void read_signatures() {
    if (std::ranges::count(template_arguments_, "T") == 0) {
      analysis_.kernels = {draft_.kernel};
      signatures_ = analyse(analysis_).signatures;
      return;
    }
    analysis_.kernels = {instantiation("__nv_bfloat16"), instantiation("__half")};
    try {
      const compile::Analysis analysis = analyse(analysis_);
      const auto is_error = [](const std::string& text) { return has_any(text, {"parse error"}); };
      if (std::ranges::none_of(analysis.raw.losses, is_error)) {
        signatures_ = analysis.signatures;
        types_ = {"bf16", "f16"};
        return;
      }
    } catch (const InputError&) {
      types_.clear();  // If float fails too, its error is the one to show.
    }
    draft_.kernel = instantiation("float");
    analysis_.kernels = {draft_.kernel};
    signatures_ = analyse(analysis_).signatures;
  }

  // A kernel with one size and a global thread index is taken as elementwise, any other as having
  // a row for each block.
  void guess_dimensions(const KernelDeclaration& kernel) {
    std::vector<const Parameter*> sizes;
    for (const Parameter& parameter : signatures_[0]) {
      if (is_integer(parameter) && !has_any(parameter.name, {"stride"})) {
        sizes.push_back(&parameter);
      }
    }
    std::string text = kernel.text;
    std::erase(text, ' ');
    global_index_ = has_any(text, {"blockidx.x*blockdim.x", "blockdim.x*blockidx.x"});
    flat_ = global_index_ && sizes.size() <= 1;
    if (sizes.size() >= 2) {
      const bool rows_second = has_any(sizes[1]->name, {"row", "token", "batch"});
      rows_ = sizes[rows_second ? 1 : 0];
      columns_ = sizes[rows_second ? 0 : 1];
    } else if (!sizes.empty()) {
      columns_ = sizes[0];
    }
  }

  std::string new_name(const Parameter& parameter) {
    std::string name = parameter.name;
    if (name.empty() || name[0] <= '9') {  // Unnamed, or an element of an array.
      name.insert(0, "argument");
    }
    if (!is_free_in_references(name)) {
      name += '_';
    }
    while (!names_.insert(name).second) {
      name += '_';
    }
    return name;
  }

  std::string shape_of(const std::string& name) const {
    if (flat_) {
      return "[N]";
    }
    if (is_any(name, {"w", "b"}) || has_any(name, {"weight", "bias", "gamma", "beta"})) {
      return "[N]";
    }
    return has_any(name, {"mean", "rstd", "loss", "label", "target"}) ? "[M]" : "[M, N]";
  }

  // `other` is the same parameter in the second instantiation.
  std::string type_of(const Parameter& parameter, const Parameter& other, const std::string& name) {
    if (!parameter.format) {
      draft_.reference_steps.push_back(
          fmt::format("give the format of {}, which `{}` does not tell", name, parameter.type));
      return "f32";
    }
    if (parameter.format == Format::u8) {
      draft_.reference_steps.push_back(
          fmt::format("if the bytes of {} are FP8 or packed codes, say so", name));
    }
    return parameter.format != other.format ? "T" : std::string(name_of(*parameter.format));
  }

  std::string buffer_argument(const Parameter& parameter, const Parameter& other) {
    const std::string name = new_name(parameter);
    const std::string declaration =
        fmt::format("{}: {}{}", name, type_of(parameter, other, name), shape_of(name));
    // Not every author marks inputs const.
    const bool named_as_input = is_any(parameter.name, {"x", "in", "inp", "input", "src"});
    if (parameter.points_to_const || named_as_input) {
      inputs_.push_back("input " + declaration);
    } else {
      outputs_.push_back("output " + declaration + " = TODO");
      draft_.reference_steps.push_back(fmt::format("replace TODO by the formula of {}", name));
    }
    return in_quotes(name);
  }

  // The parameter's entry in "args".
  std::string argument(const Parameter& parameter, const Parameter& other) {
    if (parameter.kind == Parameter::Kind::aggregate) {
      std::vector<std::string> fields;
      for (std::size_t i = 0; i < parameter.fields.size() && i < other.fields.size(); ++i) {
        Parameter field = parameter.fields[i];
        if (field.kind != Parameter::Kind::pointer) {
          field.name = parameter.name + '_' + field.name;
        }
        fields.push_back(argument(field, other.fields[i]));
      }
      return '[' + join(fields, ", ") + ']';
    }
    if (parameter.kind == Parameter::Kind::pointer) {
      return parameter.default_value ? "null" : buffer_argument(parameter, other);
    }
    if (&parameter == rows_) {
      return in_quotes("M");
    }
    if (&parameter == columns_ || (is_integer(parameter) && has_any(parameter.name, {"stride"}))) {
      return in_quotes("N");
    }
    const std::string name = new_name(parameter);
    const double guess = has_any(name, {"eps"}) ? 1e-6 : 1;
    const double value = parameter.default_value.value_or(guess);
    values_.push_back(fmt::format("{}: {}", in_quotes(name), value));
    if (parameter.kind == Parameter::Kind::real) {
      inputs_.push_back(fmt::format("input {}: {}", name, type_of(parameter, other, name)));
    }
    draft_.config_steps.push_back(fmt::format("\"values\": check {} = {}", name, value));
    return in_quotes(name);
  }

  void write_reference() {
    if (outputs_.empty()) {
      outputs_.emplace_back("# output y: f32[N] = TODO");
      draft_.reference_steps.emplace_back("declare the outputs: no parameter looks like one");
    }
    draft_.reference_steps.emplace_back("check each shape, and which tensors are inputs");
    draft_.reference = fmt::format(
        "# What {} computes, and where it rounds. A store rounds without being told.\n{}\n\n"
        "precision f32\n"
        "math precise  # `math fast` if the kernel uses intrinsics or --use_fast_math\n{}\n",
        name_, join(inputs_, "\n"), join(outputs_, "\n"));
  }

  void write_config(const std::vector<std::string>& arguments, const KernelDeclaration& kernel) {
    const std::string folder = absolute_path(request_.folder);
    const auto from_folder = [&](const std::string& path) {
      return relative_path(absolute_path(path), folder);
    };
    std::vector<std::string> members = {"\"name\": " + in_quotes(name_),
                                        "\"source\": " + in_quotes(from_folder(request_.source)),
                                        "\"reference\": " + in_quotes(draft_.reference_name)};
    std::vector<std::string> include_folders;
    std::ranges::transform(request_.include_folders, std::back_inserter(include_folders),
                           from_folder);
    if (!include_folders.empty()) {
      members.push_back("\"include\": " + list_of(include_folders));
    }
    if (!request_.defines.empty()) {
      members.push_back("\"defines\": " + list_of(request_.defines));
    }
    if (!analysis_.flags.empty()) {
      members.push_back("\"flags\": " + list_of(analysis_.flags));
    }
    if (!types_.empty()) {
      members.push_back("\"types\": {\"T\": " + list_of(types_) + '}');
    }
    members.emplace_back(flat_ ? R"("shapes": [{"N": 4096}, {"N": 1000}])"
                               : R"("shapes": [{"M": 4, "N": 1024}, {"M": 3, "N": 333}])");
    if (!values_.empty()) {
      members.push_back("\"values\": {" + join(values_, ", ") + '}');
    }
    const std::string grid =
        !global_index_ ? "M" : fmt::format("ceil_div({}, {})", flat_ ? "N" : "M * N", block_size);
    std::string shared;
    if (kernel.text.find("extern __shared__") != std::string::npos) {
      shared = R"( "shared": "4 * N",)";
      draft_.config_steps.emplace_back("\"shared\": check the bytes of dynamic shared memory");
    }
    members.push_back(fmt::format(
        "\"launch\": [{{\"kernel\": {}, \"grid\": [{}], \"block\": [{}],{}\n"
        "              \"args\": [{}]}}]",
        in_quotes(draft_.kernel), in_quotes(grid), block_size, shared, join(arguments, ", ")));
    draft_.config_steps.emplace_back(
        "\"launch\": check the grid, the block and the sizes in \"args\" against your host code");
    draft_.config_steps.emplace_back("\"shapes\": keep only sizes that the kernel supports");
    draft_.config = "{\n  " + join(members, ",\n  ") + "\n}\n";
  }

  const DraftRequest& request_;
  compile::AnalysisRequest analysis_;
  Draft draft_;
  std::string name_;
  std::vector<std::string> template_arguments_;
  std::vector<std::string> types_;
  std::vector<compile::Signature>
      signatures_;  // There is one for each of types_, or else just one.
  const Parameter* rows_ = nullptr;
  const Parameter* columns_ = nullptr;
  bool global_index_ = false;
  bool flat_ = false;
  std::set<std::string> names_ = {"M", "N", "T", "TODO", "sm_count"};
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
  std::vector<std::string> values_;
};

}  // namespace

Draft draft(const DraftRequest& request) {
  return Drafter(request).run();
}

}  // namespace numoracle::mutators
