#include "backend/cpu/cpu_backend.h"

#include <algorithm>
#include <mutex>

#include "backend/cpu/forward_pass.h"
#include "backend/cpu/instruction_set.h"
#include "base/fail.h"
#include "model/fingerprint.h"

namespace octavo::cpu {
namespace {

// Raise this with any change to the bits of a result, so that KV stored by an older version is not reused.
constexpr int kNumericsVersion = 5;

int page_tokens(const Settings& settings) {
  return settings.sparse ? settings.sparse->block : settings.page_tokens;
}

class CpuBackend final : public backend::Backend {
 public:
  CpuBackend(const model::Model& model, const Settings& settings, const InstructionSet& set)
      : spec_(model.spec),
        settings_(settings),
        kernels_(*set.kernels),
        pool_(settings.pool ? settings.pool
                            : std::make_shared<base::ThreadPool>(
                                  std::max(settings.prefill_threads, settings.generate_threads))),
        weights_(model, settings, *set.kernels, *pool_, borrows_weights() ? &target().weights_ : nullptr),
        store_(spec_, settings.kv, page_tokens(settings), *set.kernels),
        recurrent_(spec_, weights_, *set.kernels, *pool_),
        workspace_(std::make_unique<Workspace>(*this)) {
    layout_ = {.page_tokens = store_.page_tokens(),
               .groups = store_.groups(),
               .backend = "cpu",
               .device = std::string(set.name),
               .weights = weights_.description(),
               .weight_bytes = weights_.bytes(),
               .recurrent_layers = recurrent_.layer_count(),
               .state_bytes = recurrent_.state_bytes()};
    if (const auto& sparse = settings.sparse) {
      layout_.sparse = fmt::format("xattention {} {} {} {}", sparse->block, sparse->stride, sparse->threshold,
                                   sparse->as_published);
    }
  }

  const backend::Layout& layout() const override { return layout_; }

  base::Digest fingerprint() const override {
    base::Hasher hasher;
    hasher.add(fmt::format("cpu {} {} {} {}", kNumericsVersion, rounds_twice(kernels_), layout_.weights,
                           layout_.groups[0].element_type));
    hasher.add(model::serialise(spec_));
    weights_.add_to(hasher);
    return hasher.digest();
  }

  std::string report() const override {
    const std::lock_guard guard(workspace_mutex_);
    const std::string sparse =
        fmt::format(R"(, "sparse": {{"density": {}}})", workspace_->operations.pairs().density());
    const std::string pool = fmt::format(R"("thread_pool": {{"barriers": {}, "parallel_ms": {}}})",
                                         pool_->shared_loops(), pool_->shared_ms());
    return fmt::format(R"({{"backend": {{"weights_mapped": {}}}, {}{}}})", weights_.is_mapped(), pool,
                       settings_.sparse ? sparse : "");
  }

  base::ThreadPool* pool() const override { return pool_.get(); }

  void reserve_pages(int count) override { store_.reserve_pages(count); }

  void start(const backend::Batch& batch) override {
    const bool prefills = std::ranges::any_of(batch.segments, [](const backend::Segment& segment) {
      return segment.stage == backend::Stage::prefill;
    });
    pass_threads_ = prefills ? settings_.prefill_threads : settings_.generate_threads;
    weights_.layer_embeddings().require_unchanged_files();
    on_own_threads([&] { workspace_->pass.start(batch); });
  }

  bool advance() override {
    return on_own_threads([&] { return workspace_->pass.advance(); });
  }

  void copy_slots(std::span<const backend::SlotCopy> copies) override { store_.copy_slots(copies); }

  void read_page(backend::PageId page, int slots, std::span<std::byte> out) const override {
    for (int i = 0; i < slots; ++i)
      store_.export_slot(store_.slot({&page, 1}, i), &out[i * store_.slot_bytes()]);
  }

  void write_page(backend::PageId page, int slots, std::span<const std::byte> bytes) override {
    for (int i = 0; i < slots; ++i) {
      store_.import_slot(store_.slot({&page, 1}, i), &bytes[i * store_.slot_bytes()]);
    }
  }

  std::size_t f16_slot_bytes() const override { return store_.f16_slot_bytes(); }
  void convert_f16_slot(const std::byte* in, std::byte* out) const override {
    store_.convert_f16_slot(in, out);
  }

  void discard_window(backend::PageId page) override { store_.discard_window(page); }

  void trim(const backend::InUse& in_use) override {
    store_.discard_except(in_use.pages);
    recurrent_.trim(in_use.states);
    auto fresh = std::make_unique<Workspace>(*this);
    const std::lock_guard guard(workspace_mutex_);
    workspace_ = std::move(fresh);
  }

  void reserve_states(int count) override { recurrent_.reserve_states(count); }

  void read_state(backend::StateId state, std::span<std::byte> out) const override {
    std::ranges::copy(recurrent_.state(state), out.begin());
  }

  void write_state(backend::StateId state, std::span<const std::byte> bytes) override {
    recurrent_.commit(state);
    std::ranges::copy(bytes, recurrent_.state(state).begin());
  }

  void accept_candidates(std::size_t segment, std::span<const int> offsets) override {
    on_own_threads([&] { recurrent_.accept_candidates(segment, offsets); });
  }

 private:
  // Its buffers grow to the largest batch, and hold nothing between passes.
  struct Workspace {
    explicit Workspace(CpuBackend& owner)
        : operations(owner.spec_, owner.weights_, owner.kernels_, *owner.pool_,
                     owner.spec_.is_head(model::HeadKind::assistant) ? owner.target().store_ : owner.store_,
                     owner.recurrent_, owner.settings_.sparse),
          pass(owner.spec_, operations) {}

    Operations operations;
    ForwardPass pass;
  };

  // Other backends may use the pool between two calls, and with another number of threads.
  template <class Work>
  std::invoke_result_t<Work> on_own_threads(const Work& work) {
    const base::ThreadPool::Turn turn(*pool_);
    pool_->use_threads(pass_threads_);
    return work();
  }

  bool borrows_weights() const {
    return settings_.target != nullptr && spec_.drafting_head && !spec_.is_head(model::HeadKind::eagle3);
  }

  CpuBackend& target() const { return dynamic_cast<CpuBackend&>(*settings_.target); }

  model::ModelSpec spec_;
  Settings settings_;
  const Kernels& kernels_;
  std::shared_ptr<base::ThreadPool> pool_;
  Weights weights_;
  KvStore store_;
  RecurrentLayers recurrent_;
  std::unique_ptr<Workspace> workspace_;
  mutable std::mutex workspace_mutex_;  // It keeps `trim` from replacing the workspace under `report`.
  int pass_threads_ = 1;
  backend::Layout layout_;
};

}  // namespace

std::optional<std::string> why_unsupported(const model::ModelSpec& spec) {
  for (const model::LayerSpec& layer : spec.layers) {
    const int head_size = layer.has_attention() ? layer.attention().head_size : 0;
    if (head_size % kHeadSizeMultiple != 0 || head_size > kMaxHeadSize) {
      return fmt::format(
          "the model's attention heads have size {}, and only multiples of {} up to {} are supported",
          head_size, kHeadSizeMultiple, kMaxHeadSize);
    }
  }
  if (spec.layer_input_size % kBlockColumns == 0) return std::nullopt;
  return fmt::format("the model's inputs for each layer have size {}, and only multiples of {} are supported",
                     spec.layer_input_size, kBlockColumns);
}

std::unique_ptr<backend::Backend> make_backend(const model::Model& model, const Settings& settings) {
  if (settings.sparse && model.spec.is_recurrent()) {
    fail(ErrorKind::invalid_argument,
         "sparse attention is not supported with the recurrent layers of a {} model; turn it off",
         model.spec.family);
  }
  if (const auto reason = why_unsupported(model.spec)) fail(ErrorKind::bad_file, "{}", *reason);
  if (page_tokens(settings) % kTileTokens != 0) {
    fail(ErrorKind::invalid_argument, "page_tokens is {}, but it must be a multiple of {}",
         page_tokens(settings), kTileTokens);
  }
  return std::make_unique<CpuBackend>(model, settings, choose_instruction_set(settings.instruction_set));
}

}  // namespace octavo::cpu
