#pragma once

#include <numeric>

#include "backend/cpu/cpu_backend.h"

namespace octavo::testing {

// One sequence on a backend of its own, in pages 0, 1, 2 and so on. It is the oracle for tests of the
// engine, because it has no prefix sharing and no scheduler.
class PlainCache {
 public:
  PlainCache(const model::Model& model, const cpu::Settings& settings)
      : PlainCache(model.spec, cpu::make_backend(model, settings)) {}

  PlainCache(model::ModelSpec spec, std::unique_ptr<backend::Backend> backend)
      : backend_(std::move(backend)),
        spec_(std::move(spec)),
        pages_(spec_.context / backend_->layout().page_tokens) {
    backend_->reserve_pages(static_cast<int>(pages_.size()));
    backend_->reserve_states(1);
    std::iota(pages_.begin(), pages_.end(), 0);
  }

  struct Outputs {
    std::vector<float> logits, features;
  };

  // A recurrent model always runs from its first token, so `past` must be 0.
  Outputs run(int past, std::span<const Token> tokens, bool read_only = false,
              std::span<const int> layers = {}) {
    std::vector<backend::Row> rows(tokens.size());
    for (int i = 0; i < std::ssize(tokens); ++i)
      rows[i] = {tokens[i], past + i, i - 1, read_only, true, true};
    Outputs outputs{std::vector<float>(rows.size() * spec_.vocabulary_size),
                    std::vector<float>(rows.size() * layers.size() * spec_.hidden_size)};
    const backend::PageTable table = pages_;
    backend::PairCount pairs;
    backend::Segment segment{backend::Stage::prefill, table, past, rows, layers, sparse_end, &pairs};
    segment.state = {.after = 0, .rows = static_cast<int>(rows.size())};
    backend_->forward({{&segment, 1}, outputs.logits, outputs.features});
    return outputs;
  }

  std::vector<float> last_logits(std::span<const Token> tokens) {
    const std::vector<float> all = run(0, tokens).logits;
    return {all.end() - spec_.vocabulary_size, all.end()};
  }

  using Slots = std::vector<std::vector<std::byte>>;

  Slots slots(int count) const {
    const backend::Layout& layout = backend_->layout();
    const auto size = static_cast<std::ptrdiff_t>(layout.slot_bytes());
    std::vector<std::byte> page(layout.page_bytes());
    Slots all;
    for (int i = 0; i < count; ++i) {
      const int row = i % layout.page_tokens;
      if (row == 0) backend_->read_page(i / layout.page_tokens, layout.page_tokens, page);
      all.emplace_back(page.begin() + row * size, page.begin() + (row + 1) * size);
    }
    return all;
  }

  void set_slots(const Slots& all) {
    const int page_tokens = backend_->layout().page_tokens;
    for (int first = 0; first < std::ssize(all); first += page_tokens) {
      const int count = std::min(page_tokens, static_cast<int>(all.size()) - first);
      std::vector<std::byte> page;
      for (int i = first; i < first + count; ++i) page.insert(page.end(), all[i].begin(), all[i].end());
      backend_->write_page(first / page_tokens, count, page);
    }
  }

  const model::ModelSpec& spec() const { return spec_; }
  backend::PageTable pages() const { return pages_; }
  backend::Backend& backend() { return *backend_; }

  int sparse_end = 0;  // As in backend::Segment.

 private:
  std::unique_ptr<backend::Backend> backend_;
  model::ModelSpec spec_;
  std::vector<backend::PageId> pages_;
};

}  // namespace octavo::testing
