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

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace octavo::cpu {
namespace {

constexpr int kSampleTokens = 7;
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
  const model::Matrix matrix{"", formats::ElementType::f32, kPanelRows, kSampleColumns,
                             std::as_bytes(std::span(inputs))};
  for (const Format format : {Format::f32, Format::q8, Format::q4}) {
    std::vector<std::byte> panel(PackedMatrix::bytes_for(matrix, format));
    PackedMatrix(matrix, format, panel.data()).pack_panel(matrix, 0, kPortableKernels);
    kernels.multiply[static_cast<int>(format)](
        {panel.data(), 2, kSampleTokens, blocks.data(), inputs.data(), extend(kSampleTokens * kPanelRows)});
    if (!is_quantised(format)) continue;
    float* out = extend(kMatrixTokens * kPanelRows);
    if (kernels.matrix != nullptr) {
      kernels.matrix->multiply[static_cast<int>(format)]({panel.data(), 2, 1, tiles.data(), 2, out});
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

  // Any bytes are levels, but the scales must be sane.
  std::ranges::fill(std::span(halves).subspan(kTileTokens * 32, 2 * kTileTokens), 0x1800);
  std::array<ByteHead, 5> bytes{};
  kernels.spread_outliers(inputs.data(), 32);
  kernels.quantize_head(inputs.data(), 32, bytes.data());
  query = {bytes.data(), extend(32), 0, 13, -std::numeric_limits<float>::infinity(), 0};
  kernels.attend[static_cast<int>(KvType::q8)](span, &query, 1);
  return outputs;
}

[[maybe_unused]] Kernels with_matrix_unit(Kernels kernels, const MatrixKernels& matrix) {
  kernels.matrix = &matrix;
  return kernels;
}

}  // namespace

std::vector<InstructionSet> available_instruction_sets() {
  std::vector<InstructionSet> sets;
#if defined(__x86_64__)
  // The builtin also asks whether the system saves the registers; older compilers lack some of its names.
  const auto cpuid = [](unsigned leaf, unsigned subleaf) {
    std::array<unsigned, 4> r{};
    __get_cpuid_count(leaf, subleaf, &r[0], &r[1], &r[2], &r[3]);
    return r;
  };
  const bool avx2 =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (cpuid(1, 0)[2] & bit_F16C) != 0;
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  const bool avx_vnni = avx2 && (cpuid(7, 1)[0] & (1U << 4U)) != 0;
  const bool avx512_vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  const bool amx_int8 = (cpuid(7, 0)[3] & (1U << 25U)) != 0;
  if (avx512_vnni && amx_int8 && base::may_use_tile_registers()) {
    static const Kernels kWithAmx = with_matrix_unit(kAvx512VnniKernels, kAmxKernels);
    sets.push_back({"amx", &kWithAmx});
  }
  if (avx512_vnni) sets.push_back({"avx512-vnni", &kAvx512VnniKernels});
  if (avx512) sets.push_back({"avx512", &kAvx512Kernels});
  if (avx_vnni) sets.push_back({"avx2-vnni", &kAvx2VnniKernels});
  if (avx2) sets.push_back({"avx2", &kAvx2Kernels});
#elif defined(__aarch64__) && defined(__linux__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) sets.push_back({"neon", &kNeonKernels});
#endif
  sets.push_back({"portable", &kPortableKernels});
  return sets;
}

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
