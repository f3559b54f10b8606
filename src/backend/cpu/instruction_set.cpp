#include "backend/cpu/instruction_set.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "backend/cpu/activation_tile.h"
#include "backend/cpu/packed_matrix.h"
#include "base/fail.h"
#include "base/os/system.h"

namespace octavo::cpu {
namespace {

constexpr int kSampleTokens = 13;  // Enough for the kernels that unpack their weights first.
constexpr int kSampleColumns = 2 * kBlockColumns;

// Every kernel's output on one fixed input.
std::vector<float> sample_outputs(const Kernels& kernels) {
  std::vector<float> inputs(kPanelRows * kSampleColumns);
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = static_cast<float>(i * i % 251) / 125 - 1;
  std::vector<std::uint16_t> halves(inputs.size());
  kernels.to_half(inputs.data(), static_cast<int>(inputs.size()), halves.data());
  std::array<ActivationBlock, kSampleTokens * 2> blocks{};
  kernels.quantize(inputs.data(), kSampleTokens * kSampleColumns, blocks.data(), 1);
  std::array<ActivationTile, 2> tiles{};
  for (int i = 0; i < kSampleTokens * 2; ++i) put_in_tile(blocks[i], i / 2, tiles[i % 2]);

  std::vector<float> outputs;
  const auto extend = [&](int count) { return &*outputs.insert(outputs.end(), count, 0.0F); };
  const model::Matrix matrix{formats::ElementType::f32, kPanelRows, kSampleColumns,
                             std::as_bytes(std::span(inputs))};
  for (const Format format : {Format::f32, Format::q8, Format::q4}) {
    std::vector<std::byte> panel(PackedMatrix::bytes_for(matrix, format));
    PackedMatrix(matrix, format, panel.data()).pack_panel(matrix, 0, kPortableKernels);
    kernels.multiply[static_cast<int>(format)](
        {panel.data(), 2, kSampleTokens, blocks.data(), inputs.data(), extend(kSampleTokens * kPanelRows)});
    if (!is_quantised(format)) continue;
    float* out = extend(kAmxTokens * kPanelRows);
    if (kernels.amx != nullptr) {
      kernels.amx->multiply[static_cast<int>(format)]({panel.data(), 2, 1, tiles.data(), 2, out});
    } else {
      kernels.multiply[static_cast<int>(format)](
          {panel.data(), 2, kSampleTokens, blocks.data(), nullptr, out});
    }
  }
  float* normed = extend(kSampleColumns);
  kernels.rms_norm(inputs.data(), &inputs[100], kSampleColumns, kSampleColumns, 1e-5F, normed);
  for (const auto gate : kernels.gate) gate(normed, &inputs[200], kSampleColumns);

  const Span span{{reinterpret_cast<const std::byte*>(halves.data())}, 0, 32};
  Query query{inputs.data(), extend(32), 0, 13, -std::numeric_limits<float>::infinity(), 0};
  kernels.attend[static_cast<int>(KvType::f16)](span, &query, 1);

  // Any bytes serve as the levels of a quantised tile, but its scales must be ordinary numbers.
  std::array<QuantisedVector, quantised_head_stride(32)> levels{};
  const auto attend_in_integers = [&](KvType type, std::size_t level_bytes) {
    std::ranges::fill(std::span(halves).subspan(level_bytes * kTileTokens * 32 / 2, 4 * kTileTokens),
                      type == KvType::q8 ? 0x1800 : 0x3800);
    query = {levels.data(), extend(32), 0, 13, -std::numeric_limits<float>::infinity(), 0};
    kernels.attend[static_cast<int>(type)](span, &query, 1);
  };
  kernels.quantize_to_words(inputs.data(), 32, levels.data());
  attend_in_integers(KvType::k16v8, 3);
  kernels.hadamard_transform(inputs.data(), 32);
  kernels.quantize_to_bytes(inputs.data(), 32, levels.data());
  attend_in_integers(KvType::q8, 2);
  return outputs;
}

}  // namespace

Kernels with_amx(Kernels kernels, const AmxKernels& amx) {
  kernels.amx = &amx;
  kernels.attend[static_cast<int>(KvType::k16v8)] = amx.attend_k16v8;
  return kernels;
}

std::vector<InstructionSet> available_instruction_sets() {
  std::vector<InstructionSet> sets;
  [[maybe_unused]] const base::ProcessorFeatures has = base::processor_features();
#if defined(__x86_64__)
  if (has.avx512_vnni && has.amx_int8 && base::may_use_tile_registers()) {
    static const Kernels kWithAmx = with_amx(kAvx512VnniKernels, kAmxKernels);
    sets.push_back({"amx", &kWithAmx});
  }
  if (has.avx512_vnni) sets.push_back({"avx512-vnni", &kAvx512VnniKernels});
  if (has.avx512) sets.push_back({"avx512", &kAvx512Kernels});
  if (has.avx_vnni) sets.push_back({"avx2-vnni", &kAvx2VnniKernels});
  if (has.avx2) sets.push_back({"avx2", &kAvx2Kernels});
#elif defined(__aarch64__)
  if (has.neon_dot_product && has.neon_i8mm) sets.push_back({"neon-i8mm", &kNeonI8mmKernels});
  if (has.neon_dot_product) sets.push_back({"neon", &kNeonKernels});
#endif
  sets.push_back({"portable", &kPortableKernels});
  return sets;
}

bool rounds_twice(const Kernels& kernels) { return !kPortableFuses && &kernels == &kPortableKernels; }

bool agrees_with_portable(const Kernels& kernels) {
  return std::ranges::equal(sample_outputs(kernels), sample_outputs(kPortableKernels),
                            [](float a, float b) { return std::abs(a - b) <= 1e-4F * (1 + std::abs(b)); });
}

InstructionSet choose_instruction_set(std::string_view name, const std::vector<InstructionSet>& available) {
  std::string names;
  for (const InstructionSet& set : available) {
    names += fmt::format(", {}", set.name);
    if (name != "auto" && name != set.name) continue;
    if (agrees_with_portable(*set.kernels)) return set;
    if (name == set.name) {
      fail(ErrorKind::internal, "this processor gives wrong results with {}; set instruction_set to auto",
           name);
    }
  }
  fail(ErrorKind::invalid_argument, "instruction_set is '{}', but this processor has only auto{}", name,
       names);
}

}  // namespace octavo::cpu
