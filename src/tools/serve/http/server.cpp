#include "tools/serve/http/server.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>
#include <list>
#include <set>

namespace wootz::serve {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;

struct HttpServer::Listener {
  void accept();
  void admit(tcp::socket socket);
  void turn_away(const std::shared_ptr<Connection>& connection);
  void await_signal();
  void await_terminal();
  bool is_terminal_closing() const;
  void stop();
  void for_each_connection(void (Connection::*action)());

  Capacity capacity;
  Handler* handler = nullptr;
  asio::io_context io{1};
  tcp::acceptor acceptor{io};
  asio::steady_timer retry{io};
  asio::signal_set signals{io};
  asio::posix::stream_descriptor terminal{io};  // Closed if there is none, or the process is to outlive it.
  std::optional<Clock::time_point> sighup_at;
  std::optional<Clock::time_point> terminal_lost_at;
  std::set<std::shared_ptr<Connection>> connections;
  // Those beyond the limit, oldest first, which are kept only so that their clients can read the 503.
  std::list<std::shared_ptr<Connection>> turned_away;
  bool is_stopping = false;
};

// A read is always under way, which is how a disconnect is noticed while a request waits for the model.
class HttpServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Listener& listener, tcp::socket socket)
      : listener_(listener), socket_(std::move(socket)), timer_(listener.io) {
    error_code ignored;
    std::ignore = socket_.set_option(tcp::no_delay(true), ignored);
  }

  void start() {
    await_request();
    read();
  }

  // Since when it has been kept only for its client's sake. The end of time while it serves a request.
  Clock::time_point idle_since() const {
    return phase_ == Phase::responding ? Clock::time_point::max() : since_;
  }

  // A client opens a connection to send a request, but knows that a used one may be closed.
  bool awaits_response() const {
    return phase_ == Phase::reading && (parser_->has_begun() || !has_responded_);
  }

  void refuse_as_surplus() {
    refuse({503, fmt::format("the server is at its limit of {} connections; try again",
                             listener_.capacity.connections)});
  }

  void close_when_idle() {
    framer_.close_afterwards();
    if (phase_ == Phase::reading && !parser_->has_begun()) close();
  }

  void close() {
    if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
    responder_.reset();
    timer_.cancel();
    error_code ignored;
    std::ignore = socket_.close(ignored);
    const auto self = shared_from_this();
    if (listener_.connections.erase(self) == 0) listener_.turned_away.remove(self);
  }

 private:
  // `draining` reads what the client still sends. Closing with unread bytes would reset the connection, and
  // the client could lose the response.
  enum class Phase : uint8_t { reading, responding, draining, closed };
  static constexpr std::chrono::milliseconds drain_time = std::chrono::seconds(2);

  // Whatever goes wrong, even for lack of memory, ends only this connection.
  template <class Action>
  void guarded(const Action& action) {
    try {
      if (phase_ != Phase::closed) action();
    } catch (const std::exception&) {
      close();
    }
  }

  // A completion handler that keeps the connection alive, and closes it if the operation has failed.
  auto then(void (Connection::*next)(size_t bytes)) {
    return [self = shared_from_this(), next](const error_code& error, size_t bytes) {
      self->guarded([&] { error ? self->close() : (*self.*next)(bytes); });
    };
  }

  void expire_after(std::chrono::milliseconds time) {
    timer_.expires_after(time);
    timer_.async_wait([self = shared_from_this()](const error_code& error) {
      // It may have been put off after it had fired.
      if (!error && self->timer_.expiry() <= Clock::now()) self->guarded([&] { self->on_timeout(); });
    });
  }

  void on_timeout() {
    if (phase_ != Phase::reading || !parser_->has_begun()) return close();
    refuse({408, fmt::format("the request did not arrive within {} s",
                             std::chrono::duration<double>(listener_.capacity.timeout).count())});
  }

  void await_request() {
    phase_ = Phase::reading;
    since_ = Clock::now();
    parser_.emplace();
    framer_ = {};
    expire_after(listener_.capacity.timeout);
    parse();
  }

  void read() { socket_.async_read_some(asio::buffer(received_), then(&Connection::on_read)); }

  void on_read(size_t bytes) {
    if (phase_ == Phase::reading) {
      const bool was_idle = !parser_->has_begun();
      input_.append(received_.data(), bytes);
      parse();
      // Blank lines begin no request, and so earn no time.
      if (was_idle && phase_ == Phase::reading && parser_->has_begun())
        expire_after(listener_.capacity.timeout);
    } else if (phase_ == Phase::responding && input_.size() < limits::http_head_bytes) {
      input_.append(received_.data(), bytes);
    } else {
      framer_.close_afterwards();  // A client that pipelines sends again what got no response.
    }
    if (phase_ != Phase::closed) read();
  }

  void parse() {
    HttpRequest& request = parser_->request();
    try {
      RequestParser::Progress progress = parser_->feed(input_);
      if (progress == RequestParser::Progress::head) {
        framer_ = ResponseFramer(request);
        listener_.handler->screen(request);
        if (request.expects_continue) send("HTTP/1.1 100 Continue\r\n\r\n");
        progress = parser_->feed(input_);
      }
      if (progress != RequestParser::Progress::complete) return;
      responder_ = listener_.handler->respond(std::move(request), waker());
    } catch (const Refusal& refusal) {
      return refuse(refusal);
    }
    phase_ = Phase::responding;
    proceed();
  }

  Handler::Wake waker() {
    return [&io = listener_.io, weak = weak_from_this()] {
      asio::post(io, [weak] {
        if (const auto self = weak.lock()) self->guarded([&] { self->proceed(); });
      });
    };
  }

  void refuse(const Refusal& refusal) {
    phase_ = Phase::responding;
    framer_.close_afterwards();  // The rest of the request may be unread.
    send_piece(error_response(refusal));
  }

  // Takes the response's next step, unless the client has yet to take what was sent.
  void proceed() {
    if (phase_ != Phase::responding || !sending_.empty()) return;
    if (!responder_) return framer_.keeps_alive() ? await_request() : drain();
    timer_.expires_at(Clock::time_point::max());  // The wait is now for the model.
    if (std::optional<HttpResponse> piece = responder_->next()) send_piece(std::move(*piece));
  }

  void send_piece(HttpResponse piece) {
    if (listener_.is_stopping) framer_.close_afterwards();
    if (!framer_.has_begun()) listener_.handler->on_response(piece);
    if (piece.is_last) responder_.reset();
    has_responded_ = true;
    send(framer_.frame(piece));
  }

  void send(std::string bytes) {
    if (!sending_.empty()) {
      queued_ += bytes;
    } else if (!bytes.empty()) {
      sending_ = std::move(bytes);
      write();
    } else {
      proceed();
    }
  }

  void write() {
    expire_after(listener_.capacity.timeout);
    socket_.async_write_some(asio::buffer(sending_) + sent_, then(&Connection::on_written));
  }

  void on_written(size_t bytes) {
    sent_ += bytes;
    if (sent_ < sending_.size()) return write();
    sent_ = 0;
    sending_ = std::string();
    sending_.shrink_to_fit();
    send(std::exchange(queued_, {}));
  }

  void drain() {
    phase_ = Phase::draining;
    since_ = Clock::time_point::min();
    socket_.shutdown(tcp::socket::shutdown_send);
    expire_after(std::min(drain_time, listener_.capacity.timeout));
  }

  Listener& listener_;
  tcp::socket socket_;
  asio::steady_timer timer_;
  Phase phase_ = Phase::reading;
  Clock::time_point since_;
  bool has_responded_ = false;

  std::array<char, 16 << 10> received_;
  std::string input_;  // Received, and not yet parsed.
  std::optional<RequestParser> parser_;

  std::unique_ptr<Responder> responder_;  // Null once it has given its last piece.
  ResponseFramer framer_;
  std::string sending_;  // It must not move while it is written.
  size_t sent_ = 0;
  std::string queued_;
};

void HttpServer::Listener::accept() {
  acceptor.async_accept([this](const error_code& error, tcp::socket socket) {
    if (is_stopping) return;
    if (!error) {
      admit(std::move(socket));
      return accept();
    }
    // The process is out of descriptors or memory, and trying again at once would spin.
    retry.expires_after(std::chrono::milliseconds(100));
    retry.async_wait([this](const error_code&) { accept(); });
  });
}

// At the limit, the connection that has gone longest without a whole request makes way, which is the new one
// if all others are busy. So clients that send nothing cannot keep others out.
void HttpServer::Listener::admit(tcp::socket socket) {
  (*connections.insert(std::make_shared<Connection>(*this, std::move(socket))).first)->start();
  if (connections.size() > capacity.connections)
    turn_away(std::ranges::min(connections, {}, &Connection::idle_since));
}

void HttpServer::Listener::turn_away(const std::shared_ptr<Connection>& connection) {
  constexpr size_t most_turned_away = 1024;
  if (!connection->awaits_response()) return connection->close();
  if (turned_away.size() == most_turned_away) turned_away.front()->close();
  turned_away.push_back(connection);
  connections.erase(connection);
  connection->refuse_as_surplus();
}

void HttpServer::Listener::await_signal() {
  signals.async_wait([this](const error_code& error, int signal) {
    if (error) return;
    if (signal != SIGHUP) {
      is_stopping ? for_each_connection(&Connection::close) : stop();
    } else if (!is_stopping) {
      sighup_at = Clock::now();
      is_terminal_closing() ? stop() : handler->on_hangup();
    }
    await_signal();
  });
}

void HttpServer::Listener::await_terminal() {
  terminal.async_wait(asio::posix::stream_descriptor::wait_error, [this](const error_code& error) {
    if (error) return;
    terminal_lost_at = Clock::now();
    if (is_terminal_closing()) stop();
  });
}

// A shell passes SIGHUP on just as `kill` would send it, a moment before or after its terminal hangs up. So
// it takes both to tell. A disowned job gets only the hangup, and a later SIGHUP is meant for the handler.
bool HttpServer::Listener::is_terminal_closing() const {
  return sighup_at && terminal_lost_at &&
         std::chrono::abs(*sighup_at - *terminal_lost_at) < std::chrono::seconds(2);
}

void HttpServer::Listener::stop() {
  is_stopping = true;
  acceptor.close();
  for_each_connection(&Connection::close_when_idle);
}

void HttpServer::Listener::for_each_connection(void (Connection::*action)()) {
  // A copy, since a connection that closes leaves the set.
  for (const auto& connection : std::set(connections)) (*connection.*action)();
}

HttpServer::HttpServer(const std::string& host, uint16_t port, const Capacity& capacity)
    : listener_(std::make_unique<Listener>()) {
  listener_->capacity = capacity;
  const bool is_under_nohup = std::signal(SIGHUP, SIG_IGN) == SIG_IGN;
  listener_->signals.add(SIGHUP);  // Now, or one that came while the model loads would end the process.
  if (const int terminal = is_under_nohup ? -1 : open("/dev/tty", O_RDONLY | O_CLOEXEC); terminal >= 0) {
    listener_->terminal.assign(terminal);
    listener_->await_terminal();
  }
  // Each connection takes a descriptor, and the usual soft limit is 1024.
  if (rlimit descriptors{}; getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
  }
  try {
    const auto found =
        tcp::resolver(listener_->io).resolve(host, std::to_string(port), tcp::resolver::passive);
    // "localhost" has an address of each kind, and every client can reach that of IPv4.
    tcp::endpoint endpoint = *found.begin();
    for (const auto& entry : found)
      if (!endpoint.address().is_v4()) endpoint = entry;
    listener_->acceptor.open(endpoint.protocol());
    listener_->acceptor.set_option(tcp::acceptor::reuse_address(true));
    listener_->acceptor.bind(endpoint);
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on port {} of '{}': {}; choose another with --port or --host", port, escaped(host),
         error.code().message());
  }
}

HttpServer::~HttpServer() = default;

bool HttpServer::is_loopback() const { return listener_->acceptor.local_endpoint().address().is_loopback(); }

const Capacity& HttpServer::capacity() const { return listener_->capacity; }

std::string HttpServer::url() const {
  const tcp::endpoint endpoint = listener_->acceptor.local_endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                     endpoint.port());
}

void HttpServer::run(Handler& handler, const std::function<void()>& on_listening) {
  Listener& listener = *listener_;
  listener.handler = &handler;
  error_code error;
  std::ignore = listener.acceptor.listen(tcp::acceptor::max_listen_connections, error);
  require(!error, "cannot listen on {}: {}; choose another port with --port", url(), error.message());
  listener.signals.add(SIGTERM);
  listener.signals.add(SIGINT);
  listener.await_signal();
  listener.accept();
  on_listening();
  try {
    while (!listener.is_stopping || !listener.connections.empty()) listener.io.run_one();
  } catch (...) {
    listener.for_each_connection(&Connection::close);  // Their responders must not outlive the handler.
    throw;
  }
  listener.signals.clear();
}

}  // namespace wootz::serve
