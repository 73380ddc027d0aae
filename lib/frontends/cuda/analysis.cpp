#include "frontends/cuda/analysis.hpp"

#include <algorithm>

#include "compile/flags.hpp"
#include "compile/toolkit.hpp"
#include "frontends/cuda/build_settings.hpp"
#include "frontends/cuda/launches.hpp"
#include "mutators/analyse.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/git.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace numoracle::frontends {
namespace {

using compile::AnalysisRequest;

worker::SourceFindings from_analysis(compile::Analysis analysis) {
  json::Array signatures;
  for (const compile::Signature& signature : analysis.signatures) {
    signatures.push_back(compile::to_json(signature));
  }
  return {
      .sources = analysis.unit.sources,
      .raw = std::move(analysis.raw),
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

worker::SourceFindings analyse_or_recall(const AnalysisRequest& request,
                                         const std::string& config_digest,
                                         const store::Cache& cache) {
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

                                         request.pre_included};
  const std::string key = "analysis-" + digest(inputs.dump());
  if (const std::optional<std::string> text = cache.get(key)) {
    const json::Value entry = json::parse(*text, key);
    worker::SourceFindings findings = worker::findings_from_json(entry);
    if (entry.at("state_of_sources").string() == state_of_sources(findings.sources, request)) {
      return findings;
    }
  }
  worker::SourceFindings findings = from_analysis(mutators::analyse(request));
  json::Value entry = to_json(findings);
  entry.set("state_of_sources", state_of_sources(findings.sources, request));
  cache.put(key, entry.dump());
  return findings;
}

worker::SourceFindings analyse_revision(AnalysisRequest request,
                                        const config::Placed<std::string>& revision) {
  try {
    const UnpackedRevision earlier(request.source, revision.value);
    const auto move_inside = [&](std::string& path) { path = earlier.copy_of(path); };
    move_inside(request.source);
    move_inside(request.root);
    std::ranges::for_each(request.include_folders, move_inside);
    std::ranges::for_each(request.pre_included, move_inside);
    return from_analysis(mutators::analyse(request));
  } catch (const InputError& error) {
    revision.place.fail(fmt::format("at this revision, {}", error.what()));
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

worker::SourceFindings analyse_cuda(const worker::AnalysisJob& job) {
  const config::SubjectConfig& subject = job.subject;
  const ir::Program& program = subject.shapes.front().program;
  const CudaSettings settings = read_cuda_settings(subject, job.implementation);
  AnalysisRequest request = read_build_settings(subject, job.implementation, settings);
  request.root = job.campaign.root;
  request.plan = ir::plan_facts(program);
  worker::SourceFindings findings =
      settings.revision
          ? analyse_revision(request, *settings.revision)
          : analyse_or_recall(request, subject.digest + job.implementation.name, job.cache);
  findings.names = settings.names;
  if (const std::optional<std::string> warning = fast_math_warning(request, program)) {
    findings.warnings.push_back(*warning);
  }
  // The device is not known yet, but nearly every mistake in a launch shows on any.
  constexpr int typical_multiprocessors = 132;
  const std::vector<Invocation> invocations =
      make_invocations(subject, settings, findings.code, typical_multiprocessors);
  if (job.implementation.role == config::Implementation::Role::original) {
    warn_of_unseen_inputs(program, invocations.front(), findings.warnings);
  }
  return findings;
}

}  // namespace numoracle::frontends
