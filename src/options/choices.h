#pragma once

// The enums that options choose from. The table gives each value its name, so their order does not matter.
namespace octavo::options {

enum class BackendKind { cpu, openvino };

enum class Stage { prefill, generate };

enum class WeightMode {
  automatic,  // q8 for float matrices. Quantised ones stay as stored where the backend can run them so.
  q8,
  q4,
  native,
  f16,  // OpenVINO only
  f32,  // OpenVINO only
};

enum class KvType { automatic, f16, f32, k16v8, q8 };

enum class PoolingKind { none, last, mean, weighted_mean, max, first };

enum class SparseMethod { none, xattention };

enum class SparseSelection { peak, published };

enum class PrefillHint { chunked, whole_prompt };

enum class GenerateHint { fast_compile, best_perf };

}  // namespace octavo::options
