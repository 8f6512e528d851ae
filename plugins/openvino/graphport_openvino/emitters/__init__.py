"""How each operator is written as one IR layer. What needs several layers is a lowering."""
