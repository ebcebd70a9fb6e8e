#include "compiler/toolchain/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <list>
#include <system_error>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/fork_safe_mutex.hpp"

namespace wootz::toolchain {
namespace {

constexpr size_t kept_output_bytes = 4096;

std::string reason(int error) { return std::generic_category().message(error); }

// A running command, whose stdout and stderr go into one pipe.
class Child {
 public:
  Child(size_t index, const Command& command, const std::string& folder) : index_(index) {
    // A process forked now would keep the pipe open, and we would wait for as long as it lived.
    static ForkSafeMutex& starting = *new ForkSafeMutex;
    const std::scoped_lock lock(starting);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) fail("cannot start '{}': {}", escaped(command[0]), reason(errno));
    pipe_ = Descriptor(ends[0]);
    const Descriptor write_end(ends[1]);
    if (const int error = spawn(command, folder, write_end); error != 0) {
      id_ = 0;
      outcome_.failure = fmt::format("could not be started ({})", reason(error));
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    if (id_ == 0) return;
    kill(id_, SIGKILL);
    wait();
  }

  size_t index() const { return index_; }
  int pipe() const { return pipe_.number(); }

  // Takes what is in the pipe. Returns false at its end.
  bool read_output() {
    char buffer[kept_output_bytes];
    const ssize_t size = read(pipe(), buffer, sizeof(buffer));
    if (size <= 0) return size < 0 && errno == EINTR;
    outcome_.output.append(buffer, std::min<size_t>(size, kept_output_bytes - outcome_.output.size()));
    return true;
  }

  Outcome finish() {
    const int status = id_ == 0 ? 0 : wait();
    if (WIFSIGNALED(status)) {
      outcome_.failure = fmt::format("was killed by signal {}", WTERMSIG(status));
    } else if (WEXITSTATUS(status) != 0) {
      outcome_.failure = fmt::format("exited with status {}", WEXITSTATUS(status));
    }
    return outcome_;
  }

 private:
  int spawn(const Command& command, const std::string& folder, const Descriptor& output) {
    std::vector<char*> arguments;
    for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
    arguments.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.number(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

    // A compiler waits for children of its own, which fails if it inherits an ignored SIGCHLD.
    sigset_t restored;
    sigemptyset(&restored);
    sigaddset(&restored, SIGCHLD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &restored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    const int error = posix_spawn(&id_, arguments[0], &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  // In a process that ignores SIGCHLD the status is lost, and reads as success.
  int wait() {
    int status = 0;
    while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
    }
    id_ = 0;
    return status;
  }

  size_t index_;
  pid_t id_ = 0;  // Zero when there is nothing to wait for.
  Descriptor pipe_;
  Outcome outcome_;
};

// Collects output until one of the children closes its pipe.
std::list<Child>::iterator wait_for_any(std::list<Child>& children) {
  std::vector<pollfd> pipes;
  for (const Child& child : children) pipes.push_back({.fd = child.pipe(), .events = POLLIN});
  while (true) {
    if (poll(pipes.data(), pipes.size(), -1) < 0) {
      if (errno != EINTR) fail("cannot wait for the compiler: {}", reason(errno));
      continue;
    }
    auto child = children.begin();
    for (const pollfd& pipe : pipes) {
      if (pipe.revents != 0 && !child->read_output()) return child;
      ++child;
    }
  }
}

}  // namespace

void run_commands(const std::vector<Command>& commands, const std::string& folder, size_t at_once,
                  const std::function<void(size_t index, const Outcome&)>& finished) {
  std::list<Child> running;
  size_t next = 0;
  while (next < commands.size() || !running.empty()) {
    for (; next < commands.size() && running.size() < at_once; ++next) {
      running.emplace_back(next, commands[next], folder);
    }
    const auto child = wait_for_any(running);
    finished(child->index(), child->finish());
    running.erase(child);
  }
}

}  // namespace wootz::toolchain
