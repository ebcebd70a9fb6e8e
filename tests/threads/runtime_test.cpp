#include <gmock/gmock.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "c_api.hpp"

namespace wootz::test {
namespace {

using runtime::sample_program;

template <class Condition>
void await(const Condition& condition) {
  while (!condition()) std::this_thread::yield();
}

// One version of a model in memory, which is unmapped as soon as the runtime lets go of it.
Model version(const std::string& path, std::atomic<int>& unloaded) {
  const Bytes file = read_file(path);
  return Model::load_memory(
      {file.data(), file.size()},
      std::shared_ptr<const void>(nullptr, [file, &unloaded](const void*) { ++unloaded; }));
}

TEST(Service, ServesEightThreadsWhileVersionsComeAndGo) {
  ASSERT_EQ(wootz_set_threads(3), WOOTZ_OK);
  const ScratchFolder folder;
  for (const int mark : {1, 2}) runtime::save_package(sample_program(mark), folder / std::to_string(mark));

  std::atomic<int> unloaded = 0;
  std::mutex mutex;
  Model current = version(folder / "1", unloaded);
  std::atomic<int> current_mark = 1;
  std::array<std::atomic<int>, 8> served_mark = {};

  std::vector<std::jthread> callers;
  for (std::atomic<int>& served : served_mark) {
    callers.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        // A bare context, so that nothing else keeps its model loaded.
        wootz_context* context = nullptr;
        std::unique_lock lock(mutex);
        EXPECT_EQ(wootz_context_create(current.handle(), &context), WOOTZ_OK);
        const int mark = current_mark;
        lock.unlock();
        for (bool is_current = true; is_current && !stop.stop_requested(); std::this_thread::yield()) {
          is_current = mark == current_mark;  // So its last call comes after its model was dropped.
          const Sum sum(40, 1.5);
          EXPECT_EQ(sum.run(context), WOOTZ_OK);
          EXPECT_EQ(std::ranges::count(sum.result, 6 * mark), 120);
          served = mark;
        }
        wootz_context_release(context);
      }
    });
  }

  const auto all_serve_current = [&] {
    return std::ranges::all_of(served_mark, [&](int mark) { return mark == current_mark; });
  };
  await(all_serve_current);
  for (int swap = 1; swap <= 10; ++swap) {
    const int mark = 3 - current_mark;
    Model next = version(folder / std::to_string(mark), unloaded);
    {
      const std::scoped_lock lock(mutex);
      current = std::move(next);
      current_mark = mark;
    }
    await(all_serve_current);
    EXPECT_EQ(unloaded, swap);
  }
}

TEST(Service, EachCallSeesOneVersionWhileTwoThreadsReplaceIt) {
  ASSERT_EQ(wootz_set_threads(3), WOOTZ_OK);
  const ScratchFolder folder;
  for (const int mark : {1, 2}) runtime::save_package(sample_program(mark), folder / std::to_string(mark));
  std::atomic<int> unloaded = 0;
  Model model = version(folder / "1", unloaded);
  std::vector<Context> contexts;
  while (contexts.size() < 4) contexts.emplace_back(model);

  std::atomic<int> calls = 0;
  std::vector<std::jthread> callers;
  callers.reserve(contexts.size());
  for (Context& context : contexts) {
    callers.emplace_back([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield()) {
        const Sum sum(40, 1.5);
        const wootz_status status = sum.run(++calls % 16 == 0 ? Context(model).handle() : context.handle());
        if (status == WOOTZ_CANCELLED) continue;
        ASSERT_EQ(status, WOOTZ_OK) << wootz_error_message();
        ASSERT_THAT(sum.result, testing::AnyOf(testing::Each(6), testing::Each(12)));
        ASSERT_EQ(context.output_layouts(0, sum.inputs)[0].shape[0], 40);
      }
    });
  }
  constexpr int rounds = 30;
  const auto replace = [&](const std::string& name) {
    for (int round = 0; round < rounds; ++round) {
      model.replace_with(version(folder / name, unloaded));
      contexts[round % contexts.size()].cancel();
      await([&, before = calls.load()] { return calls > before + 4; });
    }
  };
  {
    const std::jthread other(replace, "1");
    replace("2");
  }
  callers.clear();
  EXPECT_EQ(unloaded, 2 * rounds);
}

void keep_to_two_cores() {
  cpu_set_t cores;
  ASSERT_EQ(sched_getaffinity(0, sizeof cores, &cores), 0);
  for (int core = 0; CPU_COUNT(&cores) > 2; ++core) CPU_CLR(core, &cores);
  ASSERT_EQ(sched_setaffinity(0, sizeof cores, &cores), 0);
}

TEST(Service, StarvesNoneOfEightCallersWithEightThreadsOnTwoCores) {
  ASSERT_EQ(wootz_set_threads(8), WOOTZ_OK);  // A new team, which inherits its first caller's cores.
  const Model model = loaded(sample_program());
  constexpr int calls_each = 200;
  std::atomic<int> satisfied = 0;
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      keep_to_two_cores();
      Context context(model);
      // Each keeps competing until the slowest has had its share.
      for (int calls = 1; satisfied < 8; ++calls) {
        const Sum sum(40, 1);
        EXPECT_EQ(sum.run(context.handle()), WOOTZ_OK);
        EXPECT_EQ(std::ranges::count(sum.result, 4), 120);
        if (calls == calls_each) ++satisfied;
      }
    });
  }
}

// The parameter is the number of threads.
class Cancel : public testing::TestWithParam<int> {
 protected:
  void SetUp() override { ASSERT_EQ(wootz_set_threads(GetParam()), WOOTZ_OK); }

  wootz_status run() {
    const int64_t shape[] = {2};
    const wootz_input input = {gate.data(), WOOTZ_INT64, 1, shape, nullptr, WOOTZ_MUTABLE};
    return wootz_context_run(context.handle(), 0, &input, 1, nullptr, 0);
  }

  // Does `action` to the calling thread of a run, while each of the run's threads is within its first task.
  template <class Action>
  wootz_status run_with(const Action& action) {
    wootz_status status = WOOTZ_INTERNAL_ERROR;
    std::thread caller([&] { status = run(); });
    await([&] { return tasks() == GetParam(); });
    action(caller);
    open_gate();
    caller.join();
    return status;
  }

  int64_t tasks() const { return gate[0]; }
  void open_gate() { gate[1] = 1; }

  Model model = loaded(runtime::gate_program());
  Context context{model};
  std::array<std::atomic<int64_t>, 2> gate = {};
};

TEST_P(Cancel, StartsNoFurtherTaskAndLeavesTheContextUsable) {
  EXPECT_EQ(run_with([&](std::thread&) { context.cancel(); }), WOOTZ_CANCELLED);
  EXPECT_EQ(tasks(), GetParam());
  EXPECT_EQ(run(), WOOTZ_OK);
  EXPECT_EQ(tasks(), GetParam() + 2000);
}

std::atomic<wootz_context*> to_interrupt = nullptr;

TEST_P(Cancel, WorksFromASignalHandler) {
  to_interrupt = context.handle();
  const auto previous = std::signal(SIGUSR1, [](int) {
    wootz_context_cancel(to_interrupt);
    to_interrupt = nullptr;
  });
  const auto interrupt = [](std::thread& caller) {
    pthread_kill(caller.native_handle(), SIGUSR1);
    await([] { return to_interrupt == nullptr; });
  };
  EXPECT_EQ(run_with(interrupt), WOOTZ_CANCELLED);
  EXPECT_EQ(tasks(), GetParam());
  std::signal(SIGUSR1, previous);
}

TEST_P(Cancel, BetweenRunsStopsOnlyTheNextUnlessWithdrawn) {
  open_gate();
  context.cancel();
  context.cancel();
  EXPECT_EQ(run(), WOOTZ_CANCELLED);
  EXPECT_EQ(tasks(), 0);
  EXPECT_EQ(run(), WOOTZ_OK);

  context.cancel();
  context.withdraw_cancel();
  EXPECT_EQ(run(), WOOTZ_OK);
}

TEST_P(Cancel, IsAnsweredOnceWheneverItComes) {
  open_gate();
  for (int trial = 0; trial < 20; ++trial) {
    const std::jthread canceller([&] { context.cancel(); });
    for (wootz_status status = WOOTZ_OK; status != WOOTZ_CANCELLED;) {
      gate[0] = 0;
      status = run();
      ASSERT_TRUE(status == WOOTZ_CANCELLED || (status == WOOTZ_OK && tasks() == 2000)) << status;
    }
    ASSERT_EQ(run(), WOOTZ_OK);
  }
}

TEST_P(Cancel, ReachesARunOnAReplacedModelWhichIsUnloadedAsThatEnds) {
  const ScratchFolder folder;
  runtime::save_package(runtime::gate_program(), folder / "gate");
  std::atomic<int> unloaded = 0;
  model.replace_with(version(folder / "gate", unloaded));
  const auto replace = [&](std::thread&) {
    model.replace(folder / "gate");
    EXPECT_EQ(unloaded, 0);
    context.cancel();
  };
  EXPECT_EQ(run_with(replace), WOOTZ_CANCELLED);
  EXPECT_EQ(unloaded, 1);
  EXPECT_EQ(run(), WOOTZ_OK);
}

TEST_P(Cancel, IsTheOnlyCallThatARunningContextAccepts) {
  const auto intrude = [&](std::thread&) {
    EXPECT_EQ(run(), WOOTZ_BAD_CALL);
    EXPECT_EQ(wootz_context_reset_state(context.handle()), WOOTZ_BAD_CALL);
    EXPECT_THAT(wootz_error_message(), testing::HasSubstr("in use by another call"));
  };
  EXPECT_EQ(run_with(intrude), WOOTZ_OK);
  EXPECT_EQ(tasks(), 2000);
}

INSTANTIATE_TEST_SUITE_P(Threads, Cancel, testing::Values(1, 3));

TEST(Message, BelongsToItsThread) {
  EXPECT_EQ(wootz_set_threads(0), WOOTZ_BAD_CALL);
  std::thread([] {
    EXPECT_STREQ(wootz_error_message(), "");
    EXPECT_EQ(wootz_get_threads(nullptr), WOOTZ_BAD_CALL);
  }).join();
  EXPECT_THAT(wootz_error_message(), testing::HasSubstr("from 1 to 1024, not 0"));
}

}  // namespace
}  // namespace wootz::test
