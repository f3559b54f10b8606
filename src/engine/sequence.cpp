#include "octavo/sequence.h"

#include "base/fail.h"
#include "engine/jobs/forward_jobs.h"
#include "engine/jobs/requests.h"
#include "engine/storage/disk_cache.h"
#include "engine/storage/saved_sequence.h"

namespace octavo {
namespace {

constexpr std::size_t kMaxTreeTokens = 1024;

void check_layers(std::span<const int> layers, int count) {
  for (const int layer : layers) {
    if (layer < 0 || layer > count) {
      fail(ErrorKind::invalid_argument, "features of layer {} are asked for, but it must be from 0 to {}",
           layer, count);
    }
  }
}

void check_reorder(std::span<const int> sources, std::span<const int> destinations, int size) {
  if (sources.size() != destinations.size()) {
    fail(ErrorKind::invalid_argument,
         "reorder has {} sources and {} destinations; give one of each for every move", sources.size(),
         destinations.size());
  }
  for (const std::span<const int> slots : {sources, destinations}) {
    for (const int slot : slots) {
      if (slot < 0 || slot >= size) {
        fail(ErrorKind::invalid_argument, "reorder names slot {}, but the sequence has {} tokens", slot,
             size);
      }
    }
  }
  std::vector<bool> taken(size);
  for (const int slot : destinations) {
    if (taken[slot]) fail(ErrorKind::invalid_argument, "reorder names the destination {} twice", slot);
    taken[slot] = true;
  }
}

}  // namespace

struct Sequence::Impl : engine::SequenceHandle {
  using SequenceHandle::SequenceHandle;

  // Every call that may change the sequence starts here. It drops the candidates of append_tree.
  void begin_call() {
    const auto locked = runtime().lock();
    locked.cache.end_writing(sequence());
    locked.scheduler.mark_used(id());
    tree_tokens.clear();
  }

  void truncate(int size) {
    if (size != sequence().size()) logits.clear();
    const auto locked = runtime().lock();
    locked.cache.truncate(sequence(), size);
    sequence().tokens.resize(size);
    sequence().sparse_end = std::min(sequence().sparse_end, size);
  }

  // If `work` throws, the tokens that it added are removed again.
  template <class Work>
  auto undoing_on_failure(const Work& work) {
    begin_call();
    const int before = sequence().size();
    try {
      return work();
    } catch (...) {
      truncate(before);
      throw;
    }
  }

  std::vector<float> run_to_end(std::span<const int> layers, int first) {
    runtime().plan_attention(sequence());
    engine::AppendJob job(sequence(), layers, first);
    engine::read_disk_cache(*this);
    runtime().steps().run(std::array<engine::Job*, 1>{&job});
    logits = std::move(job.logits);
    return std::move(job.features);
  }

  std::vector<float> logits;  // For the token after the last, or empty if they have not been computed.
  std::vector<Token> tree_tokens;
  std::vector<int> tree_parents;
};

Sequence::Sequence(std::shared_ptr<engine::Runtime> runtime)
    : impl_(std::make_unique<Impl>(std::move(runtime))) {}
Sequence::Sequence(Sequence&&) noexcept = default;
Sequence& Sequence::operator=(Sequence&&) noexcept = default;
Sequence::~Sequence() = default;

std::span<const Token> Sequence::tokens() const { return impl_->sequence().tokens; }

int Sequence::size() const { return impl_->sequence().size(); }

std::vector<float> Sequence::append(std::span<const Token> tokens, std::span<const int> feature_layers) {
  const engine::Runtime& runtime = impl_->runtime();
  const int before = size();
  runtime.check_tokens(tokens);
  runtime.check_length(before + tokens.size(), "the sequence");
  check_layers(feature_layers, runtime.spec().layer_count());
  const std::vector<Token> added(tokens.begin(),
                                 tokens.end());  // `tokens` may be a view of this very sequence.
  return impl_->undoing_on_failure([&] {
    if (added.empty()) return std::vector<float>();
    std::ranges::copy(added, std::back_inserter(impl_->sequence().tokens));
    std::vector<float> features = impl_->run_to_end(feature_layers, before);
    const int whole_pages = size() - size() % runtime.layout().page_tokens;
    if (whole_pages > before) engine::write_disk_cache(*impl_, whole_pages);
    return features;
  });
}

std::span<const float> Sequence::logits() {
  if (size() == 0) fail(ErrorKind::invalid_input, "an empty sequence has no logits; append a token first");
  impl_->begin_call();
  if (impl_->logits.empty()) impl_->run_to_end({}, 0);
  return impl_->logits;
}

std::vector<float> Sequence::features(std::span<const int> layers, int first) {
  check_layers(layers, impl_->runtime().spec().layer_count());
  if (first < 0 || first > size()) {
    fail(ErrorKind::invalid_argument, "features from token {} are asked for, but the sequence has {}", first,
         size());
  }
  impl_->begin_call();
  return first == size() || layers.empty() ? std::vector<float>() : impl_->run_to_end(layers, first);
}

Generation Sequence::generate(const GenerateOptions& options) {
  if (!options.cache_salt.empty() || !options.caller.empty() || options.shared_tokens != 0 ||
      options.retention != Retention::disk) {
    fail(ErrorKind::invalid_argument,
         "a Sequence takes no cache_salt, caller, shared_tokens or retention; use Engine::generate");
  }
  if (!options.pictures.empty() || !options.adapter.empty())
    fail(ErrorKind::invalid_argument,
         "a Sequence takes no pictures and no named adapter; use Engine::generate");
  return impl_->undoing_on_failure([&] {
    impl_->logits.clear();
    return engine::generate_on(*impl_, options);
  });
}

Sequence Sequence::fork() const {
  Sequence copy = impl_->runtime().sequence();
  copy.impl_->logits = impl_->logits;
  impl_->runtime().lock().cache.fork(impl_->sequence(), copy.impl_->sequence());
  return copy;
}

void Sequence::rewind(int size) {
  if (size < 0 || size > this->size()) {
    fail(ErrorKind::invalid_argument, "cannot rewind to {} tokens: the sequence has {}", size, this->size());
  }
  impl_->begin_call();
  impl_->truncate(size);
}

void Sequence::reset() { rewind(0); }

std::vector<float> Sequence::append_tree(std::span<const Token> tokens, std::span<const int> parents) {
  if (tokens.empty() || tokens.size() > kMaxTreeTokens || tokens.size() != parents.size()) {
    fail(ErrorKind::invalid_argument,
         "a tree has {} tokens and {} parents; it needs as many of each, from 1 to {}", tokens.size(),
         parents.size(), kMaxTreeTokens);
  }
  for (int i = 0; i < std::ssize(parents); ++i) {
    if (parents[i] < -1 || parents[i] >= i) {
      fail(ErrorKind::invalid_argument, "candidate {} has the parent {}; it must be an earlier one, or -1", i,
           parents[i]);
    }
  }
  impl_->runtime().check_tokens(tokens);
  impl_->runtime().check_length(size() + tokens.size(), "the sequence with its tree");
  std::vector<Token> kept_tokens(tokens.begin(), tokens.end());
  std::vector<int> kept_parents(parents.begin(), parents.end());
  impl_->begin_call();
  engine::TreeJob job(impl_->sequence(), tokens, parents);
  impl_->runtime().steps().run(std::array<engine::Job*, 1>{&job});
  impl_->tree_tokens = std::move(kept_tokens);
  impl_->tree_parents = std::move(kept_parents);
  return std::move(job.logits);
}

void Sequence::accept(std::span<const int> path) {
  if (impl_->tree_tokens.empty())
    fail(ErrorKind::invalid_argument, "accept must directly follow append_tree");
  for (int depth = 0; depth < std::ssize(path); ++depth) {
    const int node = path[depth];
    if (node < 0 || node >= std::ssize(impl_->tree_tokens) ||
        impl_->tree_parents[node] != (depth == 0 ? -1 : path[depth - 1])) {
      fail(ErrorKind::invalid_argument, "candidate {} is no child of what comes before it in the path", node);
    }
  }
  cache::KvSequence& sequence = impl_->sequence();
  sequence.tokens.reserve(size() + path.size());
  const auto access = impl_->runtime().steps().write_access();
  const auto locked = impl_->runtime().lock();
  locked.cache.keep_branch(sequence, path);
  for (const int node : path) sequence.tokens.push_back(impl_->tree_tokens[node]);
  locked.cache.commit(sequence, size());
  locked.cache.end_writing(sequence);
  impl_->tree_tokens.clear();
  if (!path.empty()) impl_->logits.clear();
}

void Sequence::reorder(std::span<const int> sources, std::span<const int> destinations) {
  check_reorder(sources, destinations, size());
  if (impl_->runtime().spec().is_recurrent()) {
    fail(ErrorKind::invalid_argument,
         "a model with recurrent layers cannot reorder its tokens; rewind, and append them in the new order");
  }
  cache::KvSequence& sequence = impl_->sequence();
  std::vector<int> from, to;
  std::vector<Token> moved;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] == destinations[i]) continue;
    from.push_back(sources[i]);
    to.push_back(destinations[i]);
    moved.push_back(sequence.tokens[sources[i]]);
  }
  impl_->begin_call();
  if (to.empty()) return;

  // All its KV must be in memory. It may be preempted again between computing that and getting the backend.
  const engine::ScopedFlag all_windows(*impl_, &cache::KvSequence::needs_all_windows);
  for (;; impl_->run_to_end({}, 0)) {
    const auto access = impl_->runtime().steps().write_access();
    const auto locked = impl_->runtime().lock();
    if (locked.cache.windows().usable_slots(sequence, 0) < size()) continue;
    if (!locked.scheduler.make_room(sequence, engine::Scheduler::Victims::all_jobs_and_prefixes,
                                    [&] { return locked.cache.move_slots(sequence, from, to); })) {
      locked.scheduler.refuse_for_lack_of_pages(size());
    }
    for (std::size_t i = 0; i < to.size(); ++i) sequence.tokens[to[i]] = moved[i];
    sequence.reordered_from = std::min(sequence.reordered_from, std::ranges::min(to));
    impl_->logits.clear();
    return;
  }
}

void Sequence::save(const std::filesystem::path& path) const { engine::save_sequence(*impl_, path); }

void Sequence::load(const std::filesystem::path& path) {
  auto loaded = std::make_unique<Impl>(impl_->runtime().shared_from_this());
  engine::load_sequence(*loaded, path);
  impl_ = std::move(loaded);
}

}  // namespace octavo
