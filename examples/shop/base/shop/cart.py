def subtotal(prices: list[int]) -> int:
    return sum(prices)
