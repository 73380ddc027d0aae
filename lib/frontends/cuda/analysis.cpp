#include "frontends/cuda/analysis.hpp"

#include <algorithm>

#include "compile/flags.hpp"
#include "compile/toolkit.hpp"
#include "frontends/cuda/build_settings.hpp"
#include "frontends/cuda/launches.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/git.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace numoracle::frontends {
namespace {

using compile::AnalysisRequest;

worker::Analysed from_analysis(compile::Analysis analysis) {
  json::Array signatures;
  for (const compile::Signature& signature : analysis.signatures) {
    signatures.push_back(compile::to_json(signature));
  }
  return {
      .sources = analysis.unit.sources,
      .edits = std::move(analysis.edits),
      .warnings = std::move(analysis.warnings),
      .code = json::Object{{"unit", compile::to_json(analysis.unit)}, {"signatures", signatures}}};
}

// The names after `#include` and `__has_include(`. One in a comment does no harm.
std::vector<std::string> headers_named(std::string_view text) {
  constexpr std::string_view word = "include";
  std::vector<std::string> names;
  for (auto at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    const std::size_t open = text.find_first_not_of(" \t(", at + word.size());
    if (open != text.npos && (text[open] == '"' || text[open] == '<')) {
      names.emplace_back(text.substr(open + 1, text.find_first_of("\">\n", open + 1) - open - 1));
    }
  }
  return names;
}

// The sources as they are on the disk now, and where each header that they name is to be found: a
// new file may hide another, or supply one that was missing.
std::string state_of_sources(const edit::Sources& sources, const AnalysisRequest& request) {
  std::string state;
  const auto look_for = [&](const std::string& header, const std::string& includer) {
    state += file_exists(path_beside(includer, header)) ? '1' : '0';
    for (const std::string& folder : request.include_folders) {
      state += file_exists(path_beside(folder + "/", header)) ? '1' : '0';
    }
  };
  for (const std::string& header : request.pre_included) {
    look_for(header, request.source);
  }
  for (const auto& [file, text] : sources) {
    const std::string path = path_beside(request.root, file);
    state += file_exists(path) ? digest(read_file(path)) : "missing";
    for (const std::string& header : headers_named(text)) {
      look_for(header, path);
    }
  }
  return digest(state);
}

worker::Analysed analyse_or_recall(const AnalysisRequest& request, const std::string& config_digest,
                                   const Mutators& mutators, const store::Cache& cache) {
  const json::Value inputs = json::Array{store::program_digest(),
                                         compile::toolkit().nvrtc,
                                         config_digest,
                                         request.source,
                                         request.root,
                                         request.include_folders,
                                         request.defines,
                                         request.flags,
                                         request.kernels,
                                         request.architecture,
                                         request.operators,
                                         request.variants,
                                         request.pre_included};
  const std::string key = "analysis-" + digest(inputs.dump());
  if (const std::optional<std::string> text = cache.get(key)) {
    const json::Value entry = json::parse(*text, key);
    worker::Analysed analysed = worker::analysed_from_json(entry);
    if (entry.at("state").string() == state_of_sources(analysed.sources, request)) {
      return analysed;
    }
  }
  worker::Analysed analysed = from_analysis(mutators.analyse(request));
  json::Value entry = to_json(analysed);
  entry.set("state", state_of_sources(analysed.sources, request));
  cache.put(key, entry.dump());
  return analysed;
}

worker::Analysed analyse_revision(AnalysisRequest request, const json::Value& revision,
                                  const Mutators& mutators) {
  try {
    const UnpackedRevision earlier(request.source, revision.string());
    const auto move_inside = [&](std::string& path) { path = earlier.copy_of(path); };
    move_inside(request.source);
    move_inside(request.root);
    std::ranges::for_each(request.include_folders, move_inside);
    std::ranges::for_each(request.pre_included, move_inside);
    return from_analysis(mutators.analyse(request));
  } catch (const InputError& error) {
    revision.fail(fmt::format("at this revision, {}", error.what()));
  }
}

std::optional<std::string> fast_math_warning(const AnalysisRequest& request,
                                             const ir::Program& program) {
  const auto loosens = [](const std::string& flag) {
    return flag == "--use_fast_math" || flag == "--ftz=true" || flag == "--prec-div=false" ||
           flag == "--prec-sqrt=false";
  };
  const auto is_precise = [](const ir::Node& node) {
    return node.math == ir::Math::precise && !node.operands.empty() &&
           info(node.precision).is_float;
  };
  const std::vector<std::string> flags = compile::device_options({}, request.flags);
  const auto flag = std::ranges::find_if(flags, loosens);
  const auto node = std::ranges::find_if(program.nodes, is_precise);
  if (flag == flags.end() || node == program.nodes.end()) {
    return std::nullopt;
  }
  return fmt::format(
      "it is built with {}, but {}:{} is under `math precise`; expect rejections "
      "unless the reference says `math fast`",
      *flag, program.file, node->where.line);
}

bool reaches_a_kernel(const Invocation& invocation, const std::string& input) {
  const auto buffer = std::ranges::find(invocation.buffers, input, &BufferLayout::input);
  const auto index = static_cast<std::size_t>(buffer - invocation.buffers.begin());
  const auto points_to_it = [&](const device::Argument& argument) {
    return std::ranges::count(argument.pointers, index, &device::Pointer::buffer) > 0;
  };
  const auto passes_it = [&](const auto& step) {
    const auto* launch = std::get_if<device::Launch>(&step);
    return launch != nullptr && std::ranges::any_of(launch->arguments, points_to_it);
  };
  return !buffer->symbol.empty() || std::ranges::any_of(invocation.steps, passes_it);
}

// No error, since a null pointer may stand for a tensor of zeros or ones.
void warn_of_unseen_inputs(const ir::Program& program, const Invocation& invocation,
                           std::vector<std::string>& warnings) {
  for (const ir::Port& input : program.inputs) {
    const auto reads_it = [&](const ir::Node& node) {
      return std::ranges::count(node.operands, input.node) > 0;
    };
    if (!input.value && std::ranges::any_of(program.nodes, reads_it) &&
        !reaches_a_kernel(invocation, input.name)) {
      warnings.push_back(fmt::format(
          R"(the reference reads {0}, but no launch passes it; add it to "args", or if it is a )"
          R"(__constant__ or __device__ variable, add "buffers": {{"{0}": {{"symbol": NAME}}}})",
          input.name));
    }
  }
}

}  // namespace

worker::Analysed analyse_cuda(const config::Config& config, const config::SubjectConfig& subject,
                              const config::Implementation& implementation,
                              const Mutators& mutators, const store::Cache& cache) {
  const ir::Program& program = subject.shapes.front().program;
  const bool is_original = implementation.role == config::Implementation::Role::original;
  AnalysisRequest request = read_build_settings(subject, implementation.settings);
  request.root = config.root;
  request.plan = ir::plan_facts(program);
  request.mutants = is_original && subject.mutants.enabled;
  request.variants = is_original && config.generated_variants && !subject.change;
  if (request.mutants) {
    request.operators = subject.mutants.operators;
    request.functions = subject.mutants.functions;
    request.lines = subject.mutants.lines;
  }
  const json::Value* revision = implementation.settings.find("revision");
  worker::Analysed analysed =
      revision != nullptr
          ? analyse_revision(request, *revision, mutators)
          : analyse_or_recall(request, subject.digest + implementation.name, mutators, cache);
  if (const std::optional<std::string> warning = fast_math_warning(request, program)) {
    analysed.warnings.push_back(*warning);
  }
  // The device is not known yet, but nearly every mistake in a launch shows on any.
  constexpr int typical_multiprocessors = 132;
  const std::vector<Invocation> invocations =
      make_invocations(subject, implementation, analysed, typical_multiprocessors);
  if (is_original) {
    warn_of_unseen_inputs(program, invocations.front(), analysed.warnings);
  }
  return analysed;
}

std::vector<Invocation> make_invocations(const config::SubjectConfig& subject,
                                         const config::Implementation& implementation,
                                         const worker::Analysed& analysed, int multiprocessors) {
  std::vector<compile::Signature> signatures;
  for (const json::Value& signature : analysed.code.at("signatures").array()) {
    signatures.push_back(compile::signature_from_json(signature));
  }
  const std::size_t kernels = launched_kernels(subject, implementation.settings).size();
  if (signatures.size() != kernels ||
      analysed.code.at("unit").at("kernels").array().size() != kernels) {
    analysed.code.fail("this is damaged: it does not have the kernels that are launched");
  }
  std::vector<Invocation> invocations;
  for (const config::ShapeConfig& shape : subject.shapes) {
    try {
      invocations.push_back(
          make_invocation(subject, implementation.settings, shape, signatures, multiprocessors));
    } catch (const InputError& error) {
      throw InputError("{}\n  in {}, with {}", error.what(), subject.name, shape.label);
    }
  }
  return invocations;
}

}  // namespace numoracle::frontends
