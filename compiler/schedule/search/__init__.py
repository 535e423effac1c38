"""The fastest chain of stages under each SRAM budget."""
