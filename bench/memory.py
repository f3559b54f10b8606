"""Peak resident memory for a short prompt, beyond the packed weights."""

from common import OCTAVO, gguf, model_folder, output, output_json, print_table


def main() -> None:
    rows = []
    for size in ["360M", "1.7B"]:
        folder = model_folder(size)
        models: dict[str, list[object]] = {
            "safetensors as q8": [folder],
            "safetensors as q4": [folder, "--weights", "q4"],
            "Q4_0 file": [gguf(size, "Q4_0")],
        }
        for name, model in models.items():
            weights = output_json(OCTAVO, "info", "--json", "-m", *model)["backend"]["weight_bytes"]
            row = [f"{size}, {name}", f"{weights / 1e6:.0f} MB"]
            for context in (8192, 1_000_000):
                run = [OCTAVO, "run", "Why is the sky blue?", "-n", 32, "-c", context, "-m", *model]
                kibibytes = int(output("time", "-f", "%M", "-o", "/dev/stdout", *run).split()[-1])
                row.append(f"+{(kibibytes * 1024 - weights) / 1e6:.0f} MB")
            rows.append(row)
    print_table(["model", "weights", "context 8,192", "context 1,000,000"], rows)


if __name__ == "__main__":
    main()
