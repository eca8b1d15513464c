package example;

/** The service that the provider offers and the consumer calls. */
public interface Greeter {
    String greet();
}
