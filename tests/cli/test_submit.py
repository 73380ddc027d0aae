"""`numoracle submit`, against a stand-in for sbatch that fails as a real cluster can."""

import os

import pytest
from smallest import write_campaign

# It runs each job at once, unless $MISHAP says otherwise, and answers as sbatch(1) describes.
SBATCH = """\
#!/bin/sh
echo "sbatch $*" >>calls
for script; do :; done
case "$MISHAP $script" in
  never_started*shard.sh) ;;
  refused*merge.sh) echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1 ;;
  killed*merge.sh) echo 'CANCELLED DUE TO TIME LIMIT' >out/slurm/merge.log; echo '8;far'; exit 1 ;;
  *shard.sh) SLURM_CPUS_ON_NODE=1 SLURM_ARRAY_TASK_ID=0 sh "$script" >/dev/null 2>&1 ;;
  *merge.sh) echo '8;far'; exec sh "$script" >out/slurm/merge.log 2>&1 ;;
esac
echo '7;far'
"""


@pytest.fixture
def submit(numoracle):
    tools = numoracle.folder / "bin"
    tools.mkdir()
    for name, text in [("sbatch", SBATCH), ("scancel", '#!/bin/sh\necho "scancel $*" >>calls\n')]:
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    numoracle.env["PATH"] = f"{tools}{os.pathsep}{numoracle.env['PATH']}"
    write_campaign(numoracle.folder)

    def run(mishap, expect):
        numoracle.env["MISHAP"] = mishap
        options = ["--shards", 1, "--backend", "cpu", "--architecture", "sm_80", "--wait"]
        return numoracle("submit", "c.json", "--out", "out", *options, expect=expect)

    return run


def test_a_merge_takes_only_the_shards_of_its_own_submission(numoracle, submit):
    assert "emulator (sm_80)" in submit("none", expect=0).stdout
    assert "shard-0-of-1 (its latest run failed" in submit("never_started", expect=2).stdout
    assert not list(numoracle.folder.glob("out/**/junit.xml"))
    write_campaign(numoracle.folder, "x * 3 + 2")
    assert "FALSE ALARMS" in submit("none", expect=1).stdout


def test_a_killed_merge_is_a_failure_and_not_a_rejection(submit):
    killed = submit("killed", expect=4)
    assert "TIME LIMIT" in killed.stdout
    assert "sacct -j 8 --clusters=far" in killed.stderr


def test_the_merge_and_a_cancellation_go_to_the_cluster_of_the_shards(numoracle, submit):
    assert "QOSMaxSubmit" in submit("refused", expect=4).stderr
    _, merge, cancel = (numoracle.folder / "calls").read_text().splitlines()
    assert {"--dependency=afterany:7", "--clusters=far"} <= set(merge.split())
    assert cancel == "scancel --clusters=far 7"
