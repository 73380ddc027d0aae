// numoracle submit: a campaign as a Slurm job array of shards, and a job that merges them.
#include <fmt/core.h>

#include <cstdio>

#include "command.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace numoracle::app {
namespace {

using Words = std::vector<std::string>;

constexpr int most_shards = 10000;
constexpr const char* bundle_file = "campaign.bundle";
constexpr const char* merge_log = "slurm/merge.log";

struct Submission {
  std::string folder;  // Absolute. The jobs run in it, and every other path is relative to it.
  int shards = 1;
  std::string backend;
  Words options;        // For both jobs.
  Words shard_options;  // For the array alone.
  bool wait = false;
};

// One word of a POSIX shell command, whatever it holds.
std::string quoted(const std::string& word) {
  return "'" + join(split(word, '\''), R"('\'')") + "'";
}

// Slurm falls back to /tmp if it cannot enter --chdir, so the script enters the folder itself.
// With exec, Slurm's SIGTERM reaches numoracle, which stops cleanly.
std::string script(const Submission& submission, const std::string& arguments) {
  return fmt::format("#!/bin/sh\ncd {} || exit 4\nexec {} {}\n", quoted(submission.folder),
                     quoted(executable_path()), arguments);
}

// A shard that is requeued finds its folder again, and resumes.
std::string shard_script(const Submission& submission) {
  return script(submission,
                fmt::format("run {0} --backend {1} --jobs \"$SLURM_CPUS_ON_NODE\" \\\n"
                            "  --shard \"$SLURM_ARRAY_TASK_ID/{2}\" "
                            "--out \"shard-$SLURM_ARRAY_TASK_ID-of-{2}\"",
                            bundle_file, quoted(submission.backend), submission.shards));
}

std::string merge_script(const Submission& submission) {
  std::string arguments = "merge --out .";
  for (int shard = 0; shard < submission.shards; ++shard) {
    arguments += fmt::format(" \\\n  shard-{}-of-{}", shard, submission.shards);
  }
  return script(submission, arguments);
}

// Slurm reads the whole path as a pattern, even the part from --chdir. A backslash turns patterns
// off, so in a folder with one the shards share a log.
std::string output_option(const Submission& submission, const std::string& pattern) {
  const char special = submission.folder.find('\\') == std::string::npos ? '%' : '\\';
  const std::string folder = join(split(submission.folder, special), std::string(2, special));
  return fmt::format("--output={}/{}", folder, pattern);
}

// The user's options come first, so that where they clash with ours, ours win.
Words sbatch_command(const Submission& submission, const std::string& job, const Words& users,
                     const Words& ours) {
  Words command = {"sbatch", "--job-name=numoracle-" + job, "--requeue"};
  for (const Words* words : {&submission.options, &users, &ours}) {
    command.insert(command.end(), words->begin(), words->end());
  }
  command.insert(command.end(), {"--parsable", "--ignore-pbs", "--chdir=" + submission.folder,
                                 fmt::format("{}/slurm/{}.sh", submission.folder, job)});
  return command;
}

Words shard_command(const Submission& submission) {
  return sbatch_command(submission, "shard", submission.shard_options,
                        {fmt::format("--array=0-{}", submission.shards - 1),
                         output_option(submission, "slurm/shard-%a.log"), "--open-mode=append"});
}

// `afterany`, since a shard with a false alarm exits 1, and the merge names any that is missing.
Words merge_words(const Submission& submission, const std::string& array) {
  Words ours = {"--dependency=afterany:" + array, output_option(submission, merge_log),
                "--open-mode=truncate"};
  if (submission.wait) {
    ours.emplace_back("--wait");
  }
  return sbatch_command(submission, "merge", {}, ours);
}

// `sbatch --parsable` prints "ID" or "ID;CLUSTER", and nothing if it refused the job.
std::string job_id(const ProcessResult& result) {
  const std::string last_line = split(trim(result.output), '\n').back();
  const std::string id = split(last_line, ';').front();
  return id.find_first_not_of("0123456789") == std::string::npos ? id : "";
}

Exit exit_of(int status) {
  return status <= static_cast<int>(Exit::failure) ? static_cast<Exit>(status) : Exit::failure;
}

Exit submit(const Submission& submission) {
  const ProcessResult shards = run_process(shard_command(submission));
  const std::string array = job_id(shards);
  if (array.empty()) {
    throw EnvironmentError("sbatch refused the shards: {}", trim(shards.errors));
  }
  log::info(fmt::format("job array {} runs {} shards; their logs are in {}/slurm", array,
                        submission.shards, submission.folder));
  const ProcessResult merge = run_process(merge_words(submission, array));
  if (job_id(merge).empty()) {
    run_process({"scancel", array});
    throw EnvironmentError("sbatch refused the merge, so job array {} is cancelled: {}", array,
                           trim(merge.errors));
  }
  if (!submission.wait) {
    fmt::print("shards {}\nmerge {}\n", array, job_id(merge));
    return Exit::success;
  }
  const std::string log_file = submission.folder + "/" + merge_log;
  const std::string output = file_exists(log_file) ? read_file(log_file) : "";
  if (output.empty()) {
    throw EnvironmentError("merge job {} ended without running; see `sacct -j {}`", job_id(merge),
                           job_id(merge));
  }
  fmt::print("{}", output);
  return exit_of(merge.status);
}

void print_command(const Words& command) {
  Words words;
  for (const std::string& word : command) {
    words.push_back(quoted(word));
  }
  fmt::print("{}\n", join(words, " "));
}

Words sbatch_options(const Arguments& arguments, const std::string& name) {
  for (const std::string& option : arguments.all(name)) {
    if (!option.starts_with('-')) {
      throw InputError("{0} takes one whole option of sbatch, as in {0}=--partition=gpu, not '{1}'",
                       name, option);
    }
  }
  return arguments.all(name);
}

Exit run_submit(const Arguments& arguments) {
  const Submission submission{.folder = absolute_path(arguments.text("--out")),
                              .shards = *arguments.integer("--shards", 1, most_shards),
                              .backend = arguments.text("--backend", "auto"),
                              .options = sbatch_options(arguments, "--sbatch"),
                              .shard_options = sbatch_options(arguments, "--shard-sbatch"),
                              .wait = arguments.has("--wait")};
  // The jobs get a bundle of their own, so that later edits cannot reach those still queued.
  const ProcessResult bundled =
      run_process({executable_path(), "bundle", "--out", submission.folder + "/" + bundle_file,
                   "--", arguments.text("CAMPAIGN")});
  fmt::print(stderr, "{}", bundled.errors);
  if (bundled.status != 0) {
    return exit_of(bundled.status);
  }
  write_file(submission.folder + "/slurm/shard.sh", shard_script(submission));
  write_file(submission.folder + "/slurm/merge.sh", merge_script(submission));
  if (arguments.has("--dry-run")) {
    print_command(shard_command(submission));
    print_command(merge_words(submission, "ARRAY_ID"));
    return Exit::success;
  }
  // An earlier submission's log must not pass for this one's.
  write_file(submission.folder + "/" + merge_log, "");
  return submit(submission);
}

const Registration submit_command({
    .name = "submit",
    .help = "Run a campaign on Slurm, as a job array of shards and a job that merges them",
    .options =
        {
            {"CAMPAIGN", "A campaign or a bundle", Option::Count::required},
            {"--out", "A folder that every node can reach", Option::Count::required},
            {"--shards", "How many jobs share the work", Option::Count::required},
            {"--backend", "Where kernels run", Option::Count::optional, {"auto", "gpu", "cpu"}},
            {"--sbatch", "An option for every job: --sbatch=--account=ml", Option::Count::any},
            {"--shard-sbatch", "An option for the shards alone: --shard-sbatch=--gpus=1",
             Option::Count::any},
            {"--wait", "Wait for the merge, print its result and exit as it does",
             Option::Count::flag},
            {"--dry-run", "Write the bundle and the scripts, and only print the sbatch commands",
             Option::Count::flag},
        },
    .run = run_submit,
});

}  // namespace
}  // namespace numoracle::app
