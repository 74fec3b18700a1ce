"""A trained model put to work: its server, its model card, and a copy to hand on."""
