"""Trains an EAGLE-3 head with PyTorch. `octavo train-head` runs this after generating the data."""

import argparse
import signal
import sys
from pathlib import Path

import torch
from safetensors import SafetensorError

from training import Training, TrainingError


def train(folder: Path, seconds: float) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    training = Training(folder, device)
    written = sum(map(len, training.answers.training))
    print(f"training on {device.type}, from {written} tokens of answers", file=sys.stderr)
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda caught, _: signals.append(caught))
    training.run(seconds, signals)
    if signals:
        raise TrainingError("training is interrupted and saved; the same command goes on with it")
    report = training.publish()
    acceptance = report["history"][-1]["acceptance"][0]
    print(
        f"On held-out answers its first guess is right {acceptance:.1%} of the time, "
        f"and a bigram table's {report['bigram_acceptance']:.1%}.\nUse it with: --draft {folder}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    if arguments.threads:
        torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)  # Denormals slow a CPU down many times over.
    torch.set_float32_matmul_precision("high" if torch.cuda.is_available() else "highest")
    try:
        train(arguments.folder, arguments.seconds)
    except (TrainingError, OSError) as error:
        sys.exit(f"octavo: {error}")
    except SafetensorError as error:
        sys.exit(f"octavo: a file in {arguments.folder / 'training'} is damaged ({error}); use a new folder")
    except (MemoryError, torch.OutOfMemoryError):
        sys.exit("octavo: training is out of memory; close other programs, and run the same command again")
    except KeyboardInterrupt:
        sys.exit("octavo: training is interrupted; the same command goes on with it")


if __name__ == "__main__":
    main()
