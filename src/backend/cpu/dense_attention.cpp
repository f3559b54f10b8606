#include "backend/cpu/dense_attention.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

namespace octavo::cpu {
namespace {

// With this many tasks for each thread, the wait for the last one hardly shows.
constexpr int kAttentionTasksPerThread = 4;
// Splitting fewer spans than this among the threads would not pay for the second barrier.
constexpr int kMinSplitSpans = 3;
// The most partial results that are held at once. Longer pasts take several waves, so that memory stays
// bounded.
constexpr int kMaxParts = 4096;

// The ancestors of a row on a side branch of a tree are in scattered slots. This copies the past's last tile
// to `tiles`, and the ancestors in order after it.
void line_up_branch(const AttentionSite& site, int kv_head, const PlannedRow& row, std::byte* tiles) {
  const backend::Segment& segment = *row.segment;
  const std::size_t tile_bytes = site.store.tile_bytes(site.layer);
  std::memcpy(tiles, site.tile(segment, segment.past, kv_head), tile_bytes);
  int place = segment.past % kTileTokens + row.ancestors;
  for (int index = row.index; index >= 0; index = segment.rows[index].parent, --place) {
    site.store.copy_row(site.layer, site.tile(segment, segment.past + index, kv_head),
                        (segment.past + index) % kTileTokens, tiles + place / kTileTokens * tile_bytes,
                        place % kTileTokens);
  }
}

// Names the tiles that the kernel prefetches while it works on `span`.
void look_ahead(const AttentionSite& site, RowRun run, int kv_head, int next_span, Span& span) {
  const PlannedRow& row = site.plan.rows[run.first];
  const int last = site.end_seen_by(run.first) - 1;
  for (int at = next_span * kSpanTokens; at <= last && span.ahead_count < kSpanTiles; at += kTileTokens)
    span.ahead[span.ahead_count++] = site.tile(*row.segment, at, kv_head);
}

}  // namespace

DenseAttention::DenseAttention(const model::ModelSpec& spec, base::ThreadPool& pool, const KvStore& store)
    : pool_(pool),
      queries_(kMaxRunRows * spec.largest(&model::Attention::group) + kSpareQueries),
      parts_(1),
      part_outputs_(spec.largest(&model::Attention::head_size)),
      branch_tiles_(store.largest_tile_bytes()) {
  queries_.reserve(kAttentionTasksPerThread * pool.size());
  parts_.reserve(kMaxParts);
  part_outputs_.reserve(kMaxParts);
}

int DenseAttention::run_rows(int rows, int kv_heads, int threads) {
  const int longest = rows * kv_heads / (2 * kAttentionTasksPerThread * threads);
  constexpr int kAnyGroup = std::lcm(kVectorGroupQueries, kAmxTokens);  // It fills every kernel's groups.
  const int multiple = longest < kAnyGroup ? kVectorGroupQueries : kAnyGroup;
  return std::clamp(longest / multiple * multiple, multiple, kMaxRunRows);
}

void DenseAttention::prepare(const RowPlan& plan) {
  for (const PlannedRow& row : plan.rows) {
    if (row.ancestors != row.index) {
      branch_tiles_per_thread_ = std::max(branch_tiles_per_thread_, row.ancestors / kTileTokens + 2);
    }
  }
  branch_tiles_.reserve(branch_tiles_per_thread_ * pool_.size());
}

DenseAttention::Task DenseAttention::task_at(int index, std::span<const RowRun> runs) {
  return {runs[index % runs.size()], index / static_cast<int>(runs.size())};
}

std::span<Query> DenseAttention::start(const AttentionSite& site, Task task, Query* queries, float* out) {
  const int group = site.spec.group();
  for (int i = 0; i < task.run.count * group; ++i) {
    const int row = task.run.first + i / group;
    const int head = task.kv_head * group + i % group;
    queries[i] = out != nullptr ? site.start_part(row, head, out + i * site.spec.head_size)
                                : site.start_query(row, head);
  }
  return {queries, static_cast<std::size_t>(task.run.count * group)};
}

void DenseAttention::attend_spans(const AttentionSite& site, Task task, std::span<Query> queries, int first,
                                  int end, Task next, int next_span, int thread) {
  const PlannedRow& row = site.plan.rows[task.run.first];
  const backend::Segment& segment = *row.segment;
  const int end_tile = std::min((queries.back().end + kTileTokens - 1) / kTileTokens, end * kSpanTiles);
  const int first_copied_tile = row.ancestors != row.index ? segment.past / kTileTokens : end_tile;
  std::byte* copied_tiles = branch_tiles_[thread * branch_tiles_per_thread_];
  if (first_copied_tile < end_tile) line_up_branch(site, task.kv_head, row, copied_tiles);

  for (int tile = std::max(queries.front().first / kTileTokens, first * kSpanTiles); tile < end_tile;) {
    Span span{{}, tile / kSpanTiles * kSpanTokens, site.spec.head_size};
    do {
      span.tiles[tile % kSpanTiles] =
          tile >= first_copied_tile
              ? copied_tiles + (tile - first_copied_tile) * site.store.tile_bytes(site.layer)
              : site.tile(segment, tile * kTileTokens, task.kv_head);
    } while (++tile < end_tile && tile % kSpanTiles != 0);
    if (tile < end_tile) {
      look_ahead(site, task.run, task.kv_head, tile / kSpanTiles, span);
    } else {
      look_ahead(site, next.run, next.kv_head, next_span, span);
    }
    site.attend(span, queries);
  }
}

void DenseAttention::attend(const AttentionSite& site, std::span<const RowRun> runs) {
  const int tasks = site.spec.kv_heads * static_cast<int>(runs.size());
  const int window = site.spec.window;
  int first = std::numeric_limits<int>::max();
  int end = 0;
  int widest = 0;
  for (const RowRun run : runs) {
    const PlannedRow& row = site.plan.rows[run.first];
    const int position = row.segment->past + row.ancestors;
    first = std::min(first, window > 0 ? std::max(position + 1 - window, 0) / kSpanTokens : 0);
    end = std::max(end, (site.end_seen_by(run.first + run.count - 1) - 1) / kSpanTokens + 1);
    widest = std::max(widest, run.count * site.spec.group());
  }
  const int threads = pool_.threads();
  if (threads > 1 && tasks > 0 && tasks < kAttentionTasksPerThread * threads &&
      end - first >= kMinSplitSpans && tasks * widest <= kMaxParts)
    return attend_by_span(site, runs, first, end, widest);

  pool_.run(tasks, [&](int index, int thread) {
    const Task task = task_at(index, runs);
    const std::span<Query> queries = start(site, task, queries_[thread]);
    attend_spans(site, task, queries, first, end, task_at(std::min(index + 1, tasks - 1), runs), first,
                 thread);
    for (const Query& query : queries) site.finish_query(query);
  });
}

void DenseAttention::attend_by_span(const AttentionSite& site, std::span<const RowRun> runs, int first,
                                    int end, int widest) {
  const int tasks = site.spec.kv_heads * static_cast<int>(runs.size());
  for (int wave = first, spans = 0; wave < end; wave += spans) {
    spans = std::min(kMaxParts / (tasks * widest), end - wave);
    // The KV heads of one span lie side by side in its pages, so they are neighbouring tasks.
    pool_.run(spans * tasks, [&](int index, int thread) {
      const Task task = task_at(index % tasks, runs);
      const int span = wave + index / tasks;
      attend_spans(site, task, start(site, task, parts_[index * widest], part_outputs_[index * widest]), span,
                   span + 1, task_at((index + 1) % tasks, runs), wave + (index + 1) / tasks, thread);
    });
    pool_.run(tasks, [&](int index, int) {
      if (wave == first) start(site, task_at(index, runs), queries_[index]);
      for (int i = 0; i < task_at(index, runs).run.count * site.spec.group(); ++i) {
        Query& query = queries_[index][i];
        for (int span = 0; span < spans; ++span)
          site.kernels.merge(*parts_[(span * tasks + index) * widest + i], site.spec.head_size, query);
        if (wave + spans == end) site.finish_query(query);
      }
    });
  }
}

}  // namespace octavo::cpu
