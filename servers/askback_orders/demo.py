"""The sample catalog that `--demo` adds."""

from askback_orders.model import Product

PRODUCTS = (
    Product("TEA-001", "Longjing green tea 龙井茶, 100 g", 1250, "USD", 100),
    Product("TEA-002", "Jasmine tea 茉莉花茶, 100 g", 900, "USD", 60),
    Product("TEA-003", "Pu'er tea cake 普洱茶饼, 357 g", 4800, "USD", 3),
    Product("COF-001", "Café crème beans, 250 g", 1075, "USD", 80),
    Product("CUP-001", "Porcelain cup 瓷杯", 620, "USD", 200),
    Product("POT-001", "Yixing clay pot 紫砂壶", 8900, "USD", 12),
    Product("TIN-001", "Storage tin", 450, "USD", 0),
)
