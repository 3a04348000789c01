// The main thread holds the standard library's locks, and one thread waits for each.
#include "threading.h"

#include <condition_variable>
#include <mutex>
#include <shared_mutex>

namespace shop
{
std::mutex orders;
std::shared_mutex catalogue;
std::condition_variable restocked;
} // namespace shop

static FRAME void *place_order(void *unused)
{
	const std::lock_guard<std::mutex> guard(shop::orders);
	return unused;
}

static FRAME void *browse(void *unused)
{
	const std::shared_lock<std::shared_mutex> guard(shop::catalogue);
	return unused;
}

static FRAME void *await_stock(void *unused)
{
	std::mutex own;
	std::unique_lock<std::mutex> guard(own);

	shop::restocked.wait(guard, [] { return false; });
	return unused;
}

int main()
{
	const std::scoped_lock guard(shop::orders, shop::catalogue);

	thread_start("mutex", place_order, nullptr);
	thread_start("shared", browse, nullptr);
	thread_start("condition", await_stock, nullptr);
	READY();
	SLEEP_FOR_EVER();
}
