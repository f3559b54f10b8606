#include "backend/cpu/cpu_backend.h"

#include <algorithm>
#include <array>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/transformer.h"
#include "base/fail.h"

namespace octavo::cpu {
namespace {

// Raise it with any change to the bits of a result, so that stored keys and values are not mistaken for ours.
constexpr int kNumericsVersion = 1;

class CpuBackend final : public backend::Backend {
 public:
  CpuBackend(const model::Model& model, const Settings& settings, const InstructionSet& set)
      : spec_(model.spec),
        settings_(settings),
        pool_(settings.pool ? settings.pool
                            : std::make_shared<base::ThreadPool>(
                                  std::max(settings.prefill_threads, settings.generate_threads))),
        weights_(model, settings.weights, *set.kernels, *pool_),
        store_(spec_, settings.kv, settings.page_tokens, *set.kernels),
        transformer_(spec_, weights_, *set.kernels, *pool_, store_) {
    const char* kv_name = settings.kv == KvType::f16 ? "f16" : "f32";
    layout_ = {.groups = {{"attention", spec_.layers, settings.page_tokens, kv_name, store_.page_bytes()}},
               .backend = "cpu",
               .device = std::string(set.name),
               .weights = weights_.description,
               .weight_bytes = weights_.memory.size()};
  }

  const backend::Layout& layout() const override { return layout_; }

  base::Digest fingerprint() const override {
    base::Hasher hasher;
    hasher.add(fmt::format("cpu {} {} {} {} {} {}", kNumericsVersion, layout_.device, layout_.weights,
                           layout_.groups[0].element_type, spec_.norm_epsilon, spec_.rope.magnitude));
    hasher.add(std::array{spec_.hidden_size, spec_.mlp_size, spec_.heads, spec_.kv_heads, spec_.head_size});
    hasher.add(spec_.rope.frequencies);
    hasher.add(spec_.windows);
    weights_.add_to(hasher);
    return hasher.digest();
  }

  void reserve_pages(int /*group*/, int count) override { store_.reserve_pages(count); }

  void forward(const backend::Batch& batch) override {
    const bool prefills = std::ranges::any_of(batch.segments, [](const backend::Segment& segment) {
      return segment.stage == backend::Stage::prefill;
    });
    pool_->use_threads(prefills ? settings_.prefill_threads : settings_.generate_threads);
    transformer_.forward(batch);
  }

  void copy_slots(int /*group*/, std::span<const backend::SlotCopy> copies) override {
    store_.copy_slots(copies);
  }

  void read_page(int /*group*/, backend::PageId page, int slots, std::span<std::byte> out) const override {
    for (int i = 0; i < slots; ++i)
      store_.export_slot(store_.slot({&page, 1}, i), &out[i * store_.slot_bytes()]);
  }

  void write_page(int /*group*/, backend::PageId page, int slots, std::span<const std::byte> bytes) override {
    for (int i = 0; i < slots; ++i) {
      store_.import_slot(store_.slot({&page, 1}, i), &bytes[i * store_.slot_bytes()]);
    }
  }

 private:
  model::ModelSpec spec_;
  Settings settings_;
  std::shared_ptr<base::ThreadPool> pool_;
  Weights weights_;
  KvStore store_;
  Transformer transformer_;
  backend::Layout layout_;
};

}  // namespace

std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings) {
  if (model.spec.head_size % 16 != 0 || model.spec.head_size > kMaxHeadSize) {
    fail(ErrorKind::bad_file,
         "the model's heads have size {}, and only multiples of 16 up to {} are supported",
         model.spec.head_size, kMaxHeadSize);
  }
  if (settings.page_tokens % kTileTokens != 0) {
    fail(ErrorKind::invalid_argument, "page_tokens is {}, but it must be a multiple of {}",
         settings.page_tokens, kTileTokens);
  }
  return std::make_unique<CpuBackend>(
      model, settings, choose_instruction_set(settings.instruction_set, available_instruction_sets()));
}

}  // namespace octavo::cpu
