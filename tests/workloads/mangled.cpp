// Runs in a method of a class template, called from an operator.
#include "workload.h"

namespace shop
{

template <typename Item> struct Basket {
	FRAME void weigh(Item) const
	{
		SPIN();
	}
};

struct Till {
	FRAME void operator()(const Basket<long> &basket)
	{
		basket.weigh(1);
		NO_TAIL_CALL();
	}
};

} // namespace shop

int main()
{
	READY();
	shop::Till()(shop::Basket<long>());
	return 0;
}
