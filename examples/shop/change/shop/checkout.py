from shop.cart import subtotal


def discounted(cents: int, percent: int) -> int:
    return int(cents * (100 - percent) / 100)


def total(prices: list[int], coupons: list[int] = []) -> int:
    amount = subtotal(prices)
    for percent in coupons:
        amount = discounted(amount, percent)
    return amount
