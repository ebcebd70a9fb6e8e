#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/zero_pages.hpp"
#include "c_api.hpp"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> failing_allocation = -1;

bool may_allocate() {
  if (allocations++ != failing_allocation) return true;
  errno = ENOMEM;
  return false;
}

}  // namespace

// Everything in the process allocates through these, operator new and the dynamic loader included.
// NOLINTBEGIN
#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) noexcept { return may_allocate() ? __libc_malloc(size) : nullptr; }
void* calloc(size_t count, size_t size) noexcept {
  return may_allocate() ? __libc_calloc(count, size) : nullptr;
}
void* realloc(void* old, size_t size) noexcept {
  return may_allocate() ? __libc_realloc(old, size) : nullptr;
}
void* aligned_alloc(size_t unit, size_t size) noexcept {
  return may_allocate() ? __libc_memalign(unit, size) : nullptr;
}
int posix_memalign(void** memory, size_t unit, size_t size) noexcept {
  *memory = aligned_alloc(unit, size);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
// NOLINTEND

namespace wootz::test {
namespace {

using runtime::sample_program;
using testing::Each;

constexpr int64_t megabyte = 1 << 20;

// A field of /proc/self/status that is given in kB.
int64_t process_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  int64_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes * 1024;
}

Model with_zero_state(int64_t bytes) {
  runtime::Program program = sample_program();
  program.states.push_back({"cache", DType::u8, {bytes}, {}});
  return loaded(program);
}

TEST(Memory, AWarmCallAllocatesNothing) {
  ASSERT_EQ(wootz_set_threads(2), WOOTZ_OK);
  Model model = loaded(sample_program());
  Context context(model);
  const auto allocations_of_call = [&](int64_t rows) {
    Sum sum(rows, 1);
    const int64_t transposed[] = {1, rows};
    sum.inputs[1].strides = transposed;
    wootz_layout layout;
    const int64_t before = allocations;
    EXPECT_EQ(wootz_context_output_layouts(context.handle(), 0, sum.inputs, 2, &layout, 1), WOOTZ_OK);
    EXPECT_EQ(sum.run(context.handle()), WOOTZ_OK);
    return allocations - before;
  };
  for (const int next_mark : {2, 1}) {
    EXPECT_GT(allocations_of_call(100), 0);
    for (const int64_t rows : {100, 1, 40, 100}) EXPECT_EQ(allocations_of_call(rows), 0) << rows;
    model.replace_with(loaded(sample_program(next_mark)));
  }
}

TEST(Memory, AnyAllocationMayFail) {
  const ScratchFolder folder;
  const std::string path = folder / "model.wootz";
  runtime::save_package(sample_program(), path);
  int refusals = 0;
  for (int64_t nth = 0, made = 1; nth <= made; ++nth) {
    ASSERT_EQ(wootz_set_threads(3 + nth % 2), WOOTZ_OK);  // So that the run has to start threads.
    const Sum sum(10, 1);
    wootz_model* model = nullptr;
    wootz_context* context = nullptr;
    const int64_t before = allocations;
    failing_allocation = before + nth;
    wootz_status status = wootz_model_load(path.c_str(), &model);
    if (status == WOOTZ_OK) status = wootz_context_create(model, &context);
    if (status == WOOTZ_OK) status = sum.run(context);
    failing_allocation = -1;
    made = allocations - before;

    // The dynamic loader does not say why it failed.
    ASSERT_THAT(status, testing::AnyOf(WOOTZ_OK, WOOTZ_OUT_OF_MEMORY, WOOTZ_SYSTEM_ERROR))
        << wootz_error_message();
    refusals += status == WOOTZ_OUT_OF_MEMORY ? 1 : 0;
    if (context != nullptr) {
      ASSERT_EQ(status == WOOTZ_OK ? status : sum.run(context), WOOTZ_OK);
      ASSERT_THAT(sum.result, Each(4));
    }
    wootz_context_release(context);
    wootz_model_release(model);
  }
  EXPECT_GT(refusals, 50);
}

TEST(Memory, AnyAllocationOfAReplacementMayFail) {
  const ScratchFolder folder;
  const std::string path = folder / "next.wootz";
  runtime::save_package(sample_program(2), path);
  const Model first = loaded(sample_program(1));
  Model model = first.to_device({"cpu"});
  Context context(model);
  int refusals = 0;
  for (int64_t nth = 0, made = 1; nth <= made; ++nth) {
    model.replace_with(first);
    const Sum sum(1, 1);
    const int64_t before = allocations;
    failing_allocation = before + nth;
    const wootz_status status = wootz_model_replace(const_cast<wootz_model*>(model.handle()), path.c_str());
    sum.run(context.handle());
    failing_allocation = -1;
    made = allocations - before;

    refusals += status == WOOTZ_OUT_OF_MEMORY ? 1 : 0;
    ASSERT_EQ(sum.run(context.handle()), WOOTZ_OK) << nth;
    ASSERT_THAT(sum.result, Each(status == WOOTZ_OK ? 8 : 4)) << nth;
  }
  EXPECT_GT(refusals, 50);
}

TEST(Memory, AnAbsurdSizeIsRefused) {
  EXPECT_EQ(status_of([] { Context(with_zero_state(int64_t{1} << 60)).reset_state(); }), WOOTZ_OUT_OF_MEMORY);

  runtime::Program program = sample_program();
  runtime::Entry& entry = program.entries[runtime::twice_sum];
  entry.arena_bytes = entry.sizes.size();
  entry.sizes.push_back({.a = int64_t{1} << 60});
  EXPECT_EQ(Sum(2, 1).run(Context(loaded(program)).handle()), WOOTZ_OUT_OF_MEMORY);
}

TEST(Memory, WithoutAddressSpaceLoadingFailsAndARunDoesWithFewerThreads) {
  const ScratchFolder folder;
  const std::string large = folder.add("large", "\x89WOOTZ\r\n");
  std::filesystem::resize_file(large, 64 * megabyte);
  Context context(loaded(sample_program()));
  const auto with_little_room = [&] {
    const auto limit = static_cast<rlim_t>(process_bytes("VmSize:") + 4 * megabyte);
    const rlimit limits = {limit, limit};
    setrlimit(RLIMIT_AS, &limits);
    wootz_set_threads(64);
    const Sum sum(100, 1);
    const wootz_status load = status_of([&] { Model::load(large); });
    const wootz_status run = sum.run(context.handle());
    std::fprintf(stderr, "load %d, run %d, sums %td", load, run, std::ranges::count(sum.result, 4));
    _exit(0);
  };
  EXPECT_EXIT(with_little_room(), testing::ExitedWithCode(0), "load 5, run 0, sums 300");
}

TEST(Memory, APackageThatDoesNotFitIsRefusedBeforeItIsRead) {
  const ScratchFolder folder;
  runtime::Program program = sample_program();
  program.weights.push_back(zero_pages(16 * megabyte));
  runtime::save_package(program, folder / "large");
  const auto with_little_memory = [&] {
    const rlimit limits = {8 * megabyte, 8 * megabyte};
    wootz_set_threads(1);
    setrlimit(RLIMIT_DATA, &limits);
    const wootz_status load = status_of([&] { Model::load(folder / "large"); });
    std::fprintf(stderr, "load %d: %s", load, wootz_error_message());
    _exit(0);
  };
  EXPECT_EXIT(with_little_memory(), testing::ExitedWithCode(0), "load 5: .*map it instead");
}

TEST(Memory, AStateOfZerosHoldsOnlyWhatWasWritten) {
  const Model model = with_zero_state(256 * megabyte);
  const auto byte_at = [](Context& context, int64_t offset) {
    std::byte value{0xff};
    context.read_state(1, {&value, 1}, offset);
    return static_cast<int>(value);
  };
  const std::vector<std::byte> sevens(32 * megabyte, std::byte{7});
  const int64_t before = process_bytes("RssAnon:");
  const auto held = [&] { return static_cast<double>(process_bytes("RssAnon:") - before) / megabyte; };

  Context context(model);
  Context copy(model);
  EXPECT_NEAR(held(), 0, 8);
  context.write_state(1, sevens, 100 * megabyte + 1);
  copy.write_state(1, {sevens.data(), 1});
  copy.copy_state_from(context);
  EXPECT_NEAR(held(), 64, 8);
  context.reset_state();
  EXPECT_NEAR(held(), 32, 8);

  EXPECT_EQ(byte_at(context, 101 * megabyte), 0);
  for (const int64_t offset : {0L, 100 * megabyte, 132 * megabyte + 1}) EXPECT_EQ(byte_at(copy, offset), 0);
  for (const int64_t offset : {100 * megabyte + 1, 132 * megabyte}) EXPECT_EQ(byte_at(copy, offset), 7);
}

}  // namespace
}  // namespace wootz::test
