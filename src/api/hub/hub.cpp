#include "api/hub/hub.hpp"

#include <algorithm>
#include <utility>

#include "api/hub/download.hpp"
#include "api/hub/error.hpp"
#include "api/hub/selection.hpp"
#include "base/failure.hpp"

namespace wootz::hub {
namespace {

// The largest vocabularies take 20 MB.
constexpr uint64_t most_gguf_key_bytes = uint64_t{256} << 20;

// One commit of a model: the hub's latest, or else the one that was last fetched.
class Snapshot {
 public:
  Snapshot(const Name& name, const Progress& progress) : name_(name), progress_(progress) {
    try {
      if (!settings_.offline_variable.empty())
        throw Unavailable(settings_.offline_variable + " forbids downloads; unset it");
      list_latest();
    } catch (const Unavailable& error) {
      remote_.reset();
      why_offline_ = error.what();
      std::optional<Listing> cached = cache_.read_listing();
      if (!cached) {
        fail(Failure::Kind::unreadable_file, "'{}' is not a file, a folder or a model in the cache, and {}",
             name.text(), why_offline_);
      }
      listing_ = std::move(*cached);
    }
  }

  const Files& files() const { return listing_.files; }
  std::string folder() const { return cache_.snapshot(listing_.commit); }
  std::string path_of(const std::string& path) const { return cache_.snapshot(listing_.commit) / path; }

  // `choose` takes the files, and throws an Error that says what the model lacks.
  template <class Choose>
  Paths select(const Choose& choose) const {
    try {
      return choose(files());
    } catch (const Error& error) {
      if (remote_) fail("'{}' {}", name_.repository, error.what());
      fail("the cached copy of '{}' {}. Also, {}", name_.repository, error.what(), why_offline_);
    }
  }

  bool has(const Paths& paths) const {
    return std::ranges::all_of(paths, [&](const std::string& path) { return has(path); });
  }

  void fetch(Paths paths) {
    std::erase_if(paths, [&](const std::string& path) { return has(path); });
    if (paths.empty()) return;
    require_online(paths.front());
    cache_.prepare(listing_);
    uint64_t bytes = 0;
    for (const std::string& path : paths) {
      const File& file = files().at(path);
      if (!is_complete(cache_.blob(file), file)) bytes += file.size - incomplete_bytes(cache_, file);
    }
    cache_.require_room(bytes);
    for (const std::string& path : paths) download(path, [](Download& download) { download.finish(); });
  }

  // Downloads only the start of the file, which its full download then goes on from.
  gguf::Metadata gguf_keys(const std::string& path) {
    const File& file = files().at(path);
    const uint64_t first = std::min(file.size, uint64_t{1} << 20);
    const uint64_t most = std::min(file.size, most_gguf_key_bytes);
    bool resumes = remote_ && incomplete_bytes(cache_, file) > 0;
    for (uint64_t bytes = first;;) {
      const Bytes start = read_start(path, bytes);
      std::string problem;
      try {
        return gguf::Metadata(start);
      } catch (const gguf::Truncated& truncated) {
        if (truncated.missing_bytes <= most - bytes) {
          bytes = std::min(most, bytes + std::max(bytes / 2, truncated.missing_bytes));
          continue;
        }
        problem = fmt::format("it does not end its keys within {} bytes", most);
      } catch (const Error& error) {
        problem = error.what();
      }
      // The damage may be in what an earlier try left, which no hash has vouched for.
      require(std::exchange(resumes, false), "{} of '{}': {}", escaped(path), name_.repository, problem);
      download(path, [](Download& download) { download.discard(); });
      bytes = first;
    }
  }

  // Only once all is there, so that an update that fails leaves the earlier commit in use.
  void make_current() const {
    if (remote_) cache_.make_current(listing_);
  }

 private:
  void list_latest() {
    const auto poll = [&] {
      if (progress_) progress_("looking up " + name_.text());
    };
    poll();
    listing_.commit = remote_.emplace(settings_, name_.repository).latest_commit(poll);
    std::optional<Files> files = cache_.read_tree(listing_.commit);
    listing_.files = files ? std::move(*files) : remote_->list(listing_.commit, poll);
  }

  bool has(const std::string& path) const { return is_complete(path_of(path), files().at(path)); }

  void require_online(const std::string& path) const {
    if (remote_) return;
    fail(Failure::Kind::unreadable_file, "the cached copy of '{}' lacks {}, and {}", name_.repository,
         escaped(path), why_offline_);
  }

  void download(const std::string& path, const std::function<void(Download&)>& act) {
    try {
      Download download(*remote_, cache_, listing_, path, progress_);
      act(download);
    } catch (const Unavailable& error) {
      fail(Failure::Kind::unreadable_file, "cannot download {} of '{}': {}", escaped(path), name_.repository,
           error.what());
    }
  }

  Bytes read_start(const std::string& path, uint64_t bytes) {
    if (has(path)) return ReadOnlyFile(path_of(path)).read_start(bytes);
    const File& file = files().at(path);
    const auto read = [&] {
      const bool is_whole = is_complete(cache_.blob(file), file);
      return ReadOnlyFile(is_whole ? cache_.blob(file) : cache_.incomplete_blob(file)).read_start(bytes);
    };
    if (!remote_ && incomplete_bytes(cache_, file) >= bytes) return read();
    require_online(path);
    cache_.prepare(listing_);
    Bytes start;
    download(path, [&](Download& download) {
      download.reach(bytes);
      start = read();
    });
    return start;
  }

  const Name& name_;
  const Progress& progress_;
  const Settings settings_ = Settings::from_environment();
  const Cache cache_{settings_.cache, name_.repository};
  std::optional<Remote> remote_;  // Empty if the cache alone serves.
  std::string why_offline_;
  Listing listing_;
};

Paths gguf_parts_of(const Snapshot& snapshot, const Name& name) {
  return snapshot.select([&](const Files& files) {
    if (name.tag.empty() && !has_gguf(files)) refuse_without_weights(files);
    return gguf_parts(files, name.tag);
  });
}

}  // namespace

std::string fetch_model(const Name& name, const Progress& progress,
                        const std::function<void(const Description&)>& check) {
  Snapshot snapshot(name, progress);
  const bool is_folder = name.tag.empty() && has_safetensors_model(snapshot.files());
  Paths weights;
  if (name.is_onnx()) {
    weights = snapshot.select([&](const Files& files) { return onnx_files(files, name.tag); });
  } else if (is_folder) {
    snapshot.fetch(description_files(snapshot.files()));
    Bytes index;
    if (is_sharded(snapshot.files())) {
      snapshot.fetch({shard_index});
      index = read_file(snapshot.path_of(shard_index));
    }
    weights = snapshot.select([&](const Files& files) { return safetensors_files(files, index.text()); });
  } else {
    weights = gguf_parts_of(snapshot, name);
  }
  if (!name.is_onnx() && !snapshot.has(weights))
    check(is_folder ? Description(snapshot.folder()) : snapshot.gguf_keys(weights.front()));
  snapshot.fetch(weights);
  snapshot.make_current();
  return is_folder ? snapshot.folder() : snapshot.path_of(weights.front());
}

Description fetch_tokenizer(const Name& name, const Progress& progress) {
  Snapshot snapshot(name, progress);
  Description description = snapshot.folder();
  const bool is_beside = snapshot.files().contains("tokenizer.json") || !has_gguf(snapshot.files());
  if (name.is_onnx() || (name.tag.empty() && is_beside)) {
    snapshot.fetch(snapshot.select([](const Files& files) {
      require(files.contains("tokenizer.json"), "has no tokenizer.json and no GGUF file");
      return description_files(files);
    }));
  } else {
    description = snapshot.gguf_keys(gguf_parts_of(snapshot, name).front());
  }
  snapshot.make_current();
  return description;
}

}  // namespace wootz::hub
