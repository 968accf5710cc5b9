"""Users' files: tables, published schemes and the model file."""
