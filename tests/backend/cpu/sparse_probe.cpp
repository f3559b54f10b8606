// Runs one layer of XAttention on given tensors. It reads {"q": [tokens, heads, size], "k", "v", "chunk",
// "block", "stride", "threshold", "published", "kv", "instruction_set"}, and prints {"kept": [block, head],
// "out"}.

#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "backend/cpu/instruction_set.h"
#include "backend/cpu/paged_attention.h"

int main() try {
  using namespace octavo;
  using Tensor = std::vector<std::vector<std::vector<float>>>;
  const nlohmann::json given = nlohmann::json::parse(std::cin);
  const std::array<Tensor, 3> tensors{given["q"], given["k"], given["v"]};
  const int tokens = static_cast<int>(tensors[0].size());
  const model::Attention shape{.heads = static_cast<int>(tensors[0][0].size()),
                               .kv_heads = static_cast<int>(tensors[1][0].size()),
                               .head_size = static_cast<int>(tensors[0][0][0].size())};
  const model::ModelSpec spec{.layers = {{.mixer = shape}}};
  const cpu::SparseSettings settings{given["block"], given["stride"], given["threshold"], given["published"]};
  const cpu::Kernels& kernels = *cpu::choose_instruction_set(given["instruction_set"].get<std::string>(),
                                                             cpu::available_instruction_sets())
                                     .kernels;
  base::ThreadPool pool(2);
  cpu::KvStore store(spec, given["kv"] == "q8" ? cpu::KvType::q8 : cpu::KvType::f32, settings.block, kernels);
  std::vector<backend::PageId> pages(tokens / settings.block + 1);
  std::iota(pages.rbegin(), pages.rend(), 0);
  store.reserve_pages(static_cast<int>(pages.size()));
  cpu::PagedAttention attention(spec, kernels, pool, store, settings);
  cpu::BlockSelector selector(spec, settings);
  selector.reserve(static_cast<int>(pages.size()));

  nlohmann::json result;
  for (int past = 0; past < tokens; past += given["chunk"].get<int>()) {
    std::vector<backend::Row> rows(std::min(given["chunk"].get<int>(), tokens - past));
    for (int i = 0; i < std::ssize(rows); ++i) rows[i] = {.position = past + i, .parent = i - 1};
    const backend::Segment segment{.pages = pages, .past = past, .rows = rows, .sparse_end = tokens};
    cpu::RowPlan plan;
    plan.assign({{&segment, 1}}, 1, settings.block);
    attention.prepare(plan);
    for (int i = 0; i < std::ssize(rows); ++i) {
      float* next = attention.projections()[i];
      for (const Tensor& tensor : tensors) {
        for (const std::vector<float>& head : tensor[past + i]) next = std::ranges::copy(head, next).out;
      }
    }
    attention.rotate_and_store(0, {});
    attention.attend(0, plan.work, nullptr);
    for (int i = 0; i < std::ssize(rows); ++i)
      result["out"].push_back(std::vector(attention.output(i), attention.output(i) + shape.query_size()));
    for (const cpu::RowRun block : plan.work.blocks) {
      result["kept"].push_back(nlohmann::json::array());
      for (int head = 0, group = shape.group(); head < shape.heads; ++head) {
        selector.estimate(attention.site(0), block, head / group);
        const std::span<const int> kept = selector.select(attention.site(0), head % group);
        result["kept"].back().push_back(std::vector(kept.begin(), kept.end()));
      }
    }
  }
  std::cout << result;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
