"""Has NPUW compile a model for an NPU that is absent, and writes the estimate for each graph in their order.

scripts/npu-compiler.sh bench/npuw_compile.py MODEL_FOLDER PLATFORM MAX_PROMPT_LEN OUTPUT
"""

import json
import sys
import tempfile
from pathlib import Path

import openvino

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
from npu_compile import ESTIMATE, standard_output_to

# What NPUW chooses when it finds a driver whose compiler has dynamic quantisation.
AS_WITH_A_DRIVER = {
    "NPUW_DQ": "YES",
    "NPUW_DQ_FULL": "NO",
    "NPUW_DCOFF_TYPE": "",
    "NPUW_DCOFF_SCALE": "NO",
    "NPU_COMPILER_DYNAMIC_QUANTIZATION": "YES",
}


def main() -> None:
    folder, platform, max_prompt, result = sys.argv[1:]
    offline = {"NPU_COMPILER_TYPE": "PLUGIN", "NPU_PLATFORM": platform, "LOG_LEVEL": "LOG_INFO"}
    pipeline = {"NPU_USE_NPUW": "YES", "NPUW_LLM": "YES", "NPUW_LLM_BATCH_DIM": 0, "NPUW_LLM_SEQ_LEN_DIM": 2}
    # NPUW adds the room for an answer to each tier, and this is the least.
    lengths = {"NPUW_LLM_MAX_PROMPT_LEN": int(max_prompt), "NPUW_LLM_MIN_RESPONSE_LEN": 64}
    core = openvino.Core()
    with tempfile.TemporaryFile() as log:
        with standard_output_to(log):
            core.set_property("NPU", offline)
            model = core.read_model(Path(folder, "openvino_model.xml"))
            core.compile_model(
                model,
                "NPU",
                pipeline | lengths | AS_WITH_A_DRIVER | offline | {"NPUW_WEIGHTS_BANK_ALLOC": "CPU"},
            )
        log.seek(0)
        estimates = [float(each) for each in ESTIMATE.findall(log.read().decode(errors="replace"))]
    Path(result).write_text(json.dumps(estimates), encoding="utf-8")


if __name__ == "__main__":
    main()
